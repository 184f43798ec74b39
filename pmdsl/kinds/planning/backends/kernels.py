"""Forward search and its relaxed-problem estimates. They share a file because kernels share helpers only so."""

from __future__ import annotations

from typing import Any, NamedTuple

from pmdsl.core.kernel import IndexingKernel, helper

FAR = 2**61
# The places in `Space.counts`, and what its OUTCOME may be besides a node at the goal.
NODES, EXPANDED, OUTCOME, FIRST_ESTIMATE, _STAMP, _BEST, _FAVOUR, _PUSHED = range(8)
GOING, EXHAUSTED = -1, -2
_NEW, _DEAD = -1, -2
_TIES = 256
_BOOST = 1000


class Rules(NamedTuple):
    """A condition is a list of propositions: facts, their `twins` that say they are false, choices, and last the goal.

    A rule is an action's effect, or says what makes a choice or the goal hold. An action's rules start at its
    `firsts`, with the unconditional one; the other rules come last, and belong to one more action, of no cost.
    Each list `x` has its items at `x_at[i]` up to `x_at[i + 1]`.
    """

    facts: int
    twins: Any
    firsts: Any
    owners: Any
    costs: Any
    needs_at: Any
    needs: Any
    adds_at: Any
    adds: Any
    deletes_at: Any
    deletes: Any
    users_at: Any
    users: Any
    makers_at: Any
    makers: Any


class Scratch(NamedTuple):
    """`cuts` lists the landmarks of the node being expanded, each as its cost, its size and its actions."""

    truth: Any
    distances: Any
    achievers: Any
    zones: Any
    stack: Any
    queue: Any
    missing: Any
    supports: Any
    totals: Any
    costs: Any
    spare: Any
    marks: Any
    allowed: Any
    cuts: Any


class Space(NamedTuple):
    """The nodes. A heap has its size, a gap, and then pairs of a key and a value."""

    words: int
    states: Any
    paid: Any
    estimates: Any
    parents: Any
    moves: Any
    is_closed: Any
    buckets: Any
    heap: Any
    favoured: Any
    counts: Any


@helper
def _push(heap: Any, key: int, value: int) -> None:
    heap[0] += 1
    at = heap[0]
    while at > 1 and heap[at & ~1] > key:
        heap[2 * at], heap[2 * at + 1] = heap[at & ~1], heap[at | 1]
        at >>= 1
    heap[2 * at], heap[2 * at + 1] = key, value


@helper
def _pop(heap: Any) -> tuple[int, int]:
    top_key, top_value, size = heap[2], heap[3], heap[0] - 1
    key, value, at = heap[2 * size + 2], heap[2 * size + 3], 1
    heap[0] = size
    while 2 * at <= size:
        child = 2 * at + 1 if 2 * at < size and heap[4 * at + 2] < heap[4 * at] else 2 * at
        if heap[2 * child] >= key:
            break
        heap[2 * at], heap[2 * at + 1] = heap[2 * child], heap[2 * child + 1]
        at = child
    heap[2 * at], heap[2 * at + 1] = key, value
    return top_key, top_value


@helper
def _fires(rules: Rules, truth: Any, rule: int) -> bool:
    for at in range(rules.needs_at[rule], rules.needs_at[rule + 1]):  # noqa: SIM110
        if not truth[rules.needs[at]]:
            return False
    return True


@helper
def _unpack(rules: Rules, space: Space, truth: Any, node: int) -> None:
    """The proposition before the goal is always true, and stands for a rule with no need."""
    for fact in range(rules.facts):
        truth[fact] = space.states[node * space.words + (fact >> 5)] >> (fact & 31) & 1
    for at in range(len(rules.twins)):
        truth[rules.facts + at] = 1 - truth[rules.twins[at]]
    for at in range(rules.facts + len(rules.twins), len(truth)):
        truth[at] = at == len(truth) - 2
    for rule in range(rules.firsts[len(rules.firsts) - 2], len(rules.owners)):
        if _fires(rules, truth, rule):
            truth[rules.adds[rules.adds_at[rule]]] = 1


@helper
def _bucket(space: Space, node: int) -> int:
    """Where a node with this one's state is listed, or would be."""
    words, mix = space.words, 0
    for at in range(node * words, node * words + words):
        mix = (mix + space.states[at]) * 472_882_049
        mix = (mix ^ mix >> 29) & 0x7FFFFFFF
    slot = mix & len(space.buckets) - 1
    while space.buckets[slot]:
        other, same = space.buckets[slot] - 1, 0
        while same < words and space.states[other * words + same] == space.states[node * words + same]:
            same += 1
        if same == words:
            break
        slot = slot + 1 & len(space.buckets) - 1
    return slot


@helper
def _child(rules: Rules, space: Space, truth: Any, node: int, action: int) -> int:
    """The node that the action leads to, made if it is new. `truth` is the parent's."""
    new, states = space.counts[NODES], space.states
    first = new * space.words
    for at in range(space.words):
        states[first + at] = states[node * space.words + at]
    for rule in range(rules.firsts[action], rules.firsts[action + 1]):
        if _fires(rules, truth, rule):
            for at in range(rules.deletes_at[rule], rules.deletes_at[rule + 1]):
                states[first + (rules.deletes[at] >> 5)] &= ~(1 << (rules.deletes[at] & 31))
    for rule in range(rules.firsts[action], rules.firsts[action + 1]):
        if _fires(rules, truth, rule):
            for at in range(rules.adds_at[rule], rules.adds_at[rule + 1]):
                if rules.adds[at] < rules.facts:
                    states[first + (rules.adds[at] >> 5)] |= 1 << (rules.adds[at] & 31)
    slot = _bucket(space, new)
    if space.buckets[slot] == 0:
        space.buckets[slot], space.paid[new], space.estimates[new], space.is_closed[new] = new + 1, FAR, _NEW, 0
        space.counts[NODES] += 1
    found: int = space.buckets[slot] - 1
    return found


@helper
def _has_room(space: Space, more: int) -> bool:
    has_nodes = space.counts[NODES] + more < len(space.paid)
    return bool(
        has_nodes
        and 2 * (space.heap[0] + more + 1) < len(space.heap)
        and 2 * (space.favoured[0] + more + 1) < len(space.favoured)
    )


@helper
def _offer(rules: Rules, work: Scratch, rule: int, distance: int) -> None:
    for at in range(rules.adds_at[rule], rules.adds_at[rule + 1]):
        if distance < work.distances[rules.adds[at]]:
            work.distances[rules.adds[at]], work.achievers[rules.adds[at]] = distance, rule
            _push(work.queue, distance, rules.adds[at])


@helper
def _explore(rules: Rules, work: Scratch, is_sum: bool) -> None:
    """Each proposition's distance if nothing is deleted, where a rule needs the sum or the most of its needs'."""
    work.queue[0] = 0
    for rule in range(len(rules.owners)):
        work.missing[rule], work.totals[rule] = rules.needs_at[rule + 1] - rules.needs_at[rule], 0
    for own in range(len(work.truth)):
        work.distances[own] = 0 if work.truth[own] else FAR
        if work.truth[own]:
            _push(work.queue, 0, own)
    while work.queue[0]:
        distance, own = _pop(work.queue)
        if is_sum and own == len(work.truth) - 1:
            break
        if distance == work.distances[own]:
            for at in range(rules.users_at[own], rules.users_at[own + 1]):
                rule = rules.users[at]
                work.missing[rule] -= 1
                if is_sum:
                    work.totals[rule] = min(work.totals[rule] + distance, 2**40)
                if work.missing[rule] == 0:
                    work.supports[rule] = own
                    _offer(
                        rules, work, rule, (work.totals[rule] if is_sum else distance) + work.costs[rules.owners[rule]]
                    )


@helper
def _renew(rules: Rules, work: Scratch, rule: int) -> None:
    """A rule's support is its farthest need."""
    support = work.supports[rule]
    for at in range(rules.needs_at[rule], rules.needs_at[rule + 1]):
        if work.distances[rules.needs[at]] > work.distances[support]:
            support = rules.needs[at]
    work.supports[rule] = support
    _offer(rules, work, rule, work.distances[support] + work.costs[rules.owners[rule]])


@helper
def _enters(rules: Rules, work: Scratch, rule: int, stamp: int) -> bool:
    """Whether it could be the first to give something in the zone around the goal."""
    for at in range(rules.needs_at[rule], rules.needs_at[rule + 1]):  # noqa: SIM110
        if work.zones[rules.needs[at]] == stamp:
            return False
    return True


@helper
def _cut(rules: Rules, work: Scratch, counts: Any, size: int, keeps: bool) -> tuple[int, int]:
    """Landmark cuts: find actions of which every plan has one, charge their least cost to them all, and repeat.

    It gives the total or `_DEAD`, and the size of `cuts`. Those not kept pass through the space after them.
    """
    goal, total = len(work.truth) - 1, 0
    _explore(rules, work, False)
    if work.distances[goal] == FAR:
        return _DEAD, size
    while work.distances[goal] > 0 and not (keeps and size + 2 * len(work.costs) + 4 > len(work.cuts)):
        counts[_STAMP] += 1
        stamp, zone, done = counts[_STAMP], 1, 0
        work.stack[0], work.zones[goal] = goal, stamp
        while done < zone:
            for at in range(rules.makers_at[work.stack[done]], rules.makers_at[work.stack[done] + 1]):
                rule = rules.makers[at]
                if (
                    work.missing[rule] == 0
                    and work.costs[rules.owners[rule]] == 0
                    and _enters(rules, work, rule, stamp)
                ):
                    work.stack[zone], work.zones[work.supports[rule]] = work.supports[rule], stamp
                    zone += 1
            done += 1
        end, least = size + 2, FAR
        for done in range(zone):
            for at in range(rules.makers_at[work.stack[done]], rules.makers_at[work.stack[done] + 1]):
                rule = rules.makers[at]
                action = rules.owners[rule]
                if work.missing[rule] == 0 and work.marks[action] != stamp and _enters(rules, work, rule, stamp):
                    work.marks[action], work.cuts[end], least = stamp, action, min(least, work.costs[action])
                    end += 1
        for at in range(size + 2, end):
            work.costs[work.cuts[at]] -= least
            for rule in range(rules.firsts[work.cuts[at]], rules.firsts[work.cuts[at] + 1]):
                if work.missing[rule] == 0:
                    _renew(rules, work, rule)
        while work.queue[0]:
            distance, own = _pop(work.queue)
            if distance == work.distances[own]:
                for at in range(rules.users_at[own], rules.users_at[own + 1]):
                    if work.supports[rules.users[at]] == own and work.missing[rules.users[at]] == 0:
                        _renew(rules, work, rules.users[at])
        work.cuts[size], work.cuts[size + 1] = least, end - size - 2
        total, size = total + least, end if keeps else size
    return total, size


@helper
def _inherit(work: Scratch, size: int, action: int) -> int:
    """A landmark without the action is one for the next state too. Their cost, and in `costs` what they leave."""
    for other in range(len(work.costs)):
        work.costs[other] = work.spare[other]
    first = total = 0
    while first < size:
        end, has_it = first + 2 + work.cuts[first + 1], False
        for at in range(first + 2, end):
            has_it |= work.cuts[at] == action
        for at in range(first + 2, end if has_it else 0):
            work.costs[work.cuts[at]] += work.cuts[first]
        total, first = total + (0 if has_it else work.cuts[first]), end
    return total


@helper
def _rank(paid: int, estimate: int) -> int:
    return (paid + estimate) * _TIES + estimate * (_TIES - 1) // (paid + estimate + 1)


@IndexingKernel
def a_star(rules: Rules, work: Scratch, space: Space, budget: int) -> None:
    """Expand nodes until so many estimates are made. A node's first estimate builds on its parent's landmarks."""
    counts, truth = space.counts, work.truth
    while budget > 0 and counts[OUTCOME] == GOING and _has_room(space, len(rules.costs)):
        if space.heap[0] == 0:
            counts[OUTCOME] = EXHAUSTED
            break
        rank, node = _pop(space.heap)
        if space.is_closed[node] or (node and rank != _rank(space.paid[node], space.estimates[node])):
            continue
        size = children = 0
        # The node itself comes first, so that one call serves for it and for its children.
        for place in range(len(rules.costs)):
            if place > children:
                break
            action, own, known = work.allowed[place], node, 0
            if place:
                own = work.allowed[len(rules.costs) + place]
                if space.paid[node] + rules.costs[action] >= space.paid[own] or space.estimates[own] == _DEAD:
                    continue
                space.paid[own], space.parents[own], space.moves[own] = (
                    space.paid[node] + rules.costs[action],
                    node,
                    action,
                )
                space.is_closed[own] = 0
            if place == 0 or space.estimates[own] == _NEW:
                if place:
                    known = _inherit(work, size, action)
                for other in range(0 if place else len(rules.costs)):
                    work.costs[other] = rules.costs[other]
                _unpack(rules, space, truth, own)
                more, size = _cut(rules, work, counts, size, place == 0)
                budget -= 1
                if more == _DEAD:
                    space.estimates[own], space.is_closed[own] = _DEAD, 1
                    continue
                has_grown = node > 0 and known + more > space.estimates[own]
                space.estimates[own] = max(space.estimates[own], known + more)
                if place == 0 and not has_grown:
                    children = _expand(rules, work, space, node)
                    continue
            _push(space.heap, _rank(space.paid[own], space.estimates[own]), own)


@helper
def _expand(rules: Rules, work: Scratch, space: Space, node: int) -> int:
    """How many actions are allowed. `allowed` lists them from its second place, and their nodes in its second half."""
    children = 0
    space.is_closed[node] = 1
    space.counts[FIRST_ESTIMATE] = space.estimates[0]
    if work.truth[len(work.truth) - 1]:
        space.counts[OUTCOME] = node
        return 0
    space.counts[EXPANDED] += 1
    for action in range(len(rules.costs) - 1):
        work.spare[action] = work.costs[action]
        if _fires(rules, work.truth, rules.firsts[action]):
            children += 1
            work.allowed[children] = action
            work.allowed[len(rules.costs) + children] = _child(rules, space, work.truth, node, action)
    return children


@helper
def _relaxed_plan(rules: Rules, work: Scratch, stamp: int) -> int:
    """How many actions a plan has if nothing is deleted. Those get the stamp."""
    goal, length = len(work.truth) - 1, 0
    work.stack[0], work.zones[goal], depth = goal, stamp, 1
    while depth:
        depth -= 1
        rule = work.achievers[work.stack[depth]]
        if work.marks[rules.owners[rule]] != stamp:
            work.marks[rules.owners[rule]], length = stamp, length + work.costs[rules.owners[rule]]
        for at in range(rules.needs_at[rule], rules.needs_at[rule + 1]):
            if not work.truth[rules.needs[at]] and work.zones[rules.needs[at]] != stamp:
                work.stack[depth], work.zones[rules.needs[at]] = rules.needs[at], stamp
                depth += 1
    return length


@IndexingKernel
def greedy(rules: Rules, work: Scratch, space: Space, budget: int) -> None:
    """Moves wait under their parent's estimate. Those in its relaxed plan also wait in a heap that is favoured."""
    counts, truth, actions = space.counts, work.truth, len(rules.costs)
    while budget > 0 and counts[OUTCOME] == GOING and _has_room(space, actions):
        if space.heap[0] == 0:
            counts[OUTCOME] = EXHAUSTED
            break
        is_favoured = space.favoured[0] > 0 and counts[_FAVOUR] >= 0
        counts[_FAVOUR] += -1 if is_favoured else 1
        _, move = _pop(space.favoured if is_favoured else space.heap)
        node = parent = move // actions
        if counts[EXPANDED]:
            _unpack(rules, space, truth, parent)
            node = _child(rules, space, truth, parent, move % actions)
        if space.is_closed[node]:
            continue
        space.is_closed[node], space.parents[node], space.moves[node] = 1, parent, move % actions
        _unpack(rules, space, truth, node)
        if truth[len(truth) - 1]:
            counts[OUTCOME] = node
            break
        _explore(rules, work, True)
        budget -= 1
        counts[EXPANDED] += 1
        if work.distances[len(truth) - 1] == FAR:
            continue
        estimate = _relaxed_plan(rules, work, counts[EXPANDED])
        if node == 0:
            counts[FIRST_ESTIMATE] = counts[_BEST] = estimate
        if estimate < counts[_BEST]:
            counts[_BEST], counts[_FAVOUR] = estimate, counts[_FAVOUR] + _BOOST
        for action in range(actions - 1):
            if _fires(rules, truth, rules.firsts[action]):
                counts[_PUSHED] += 1
                _push(space.heap, estimate << 38 | counts[_PUSHED], node * actions + action)
                if work.marks[action] == counts[EXPANDED]:
                    _push(space.favoured, estimate << 38 | counts[_PUSHED], node * actions + action)


@IndexingKernel
def list_nodes(space: Space, first: int, stop: int) -> None:
    for node in range(first, stop):
        space.buckets[_bucket(space, node)] = node + 1
