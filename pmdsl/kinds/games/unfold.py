"""The tree of a game that is written with variables.

Only what someone knows or chooses branches the tree. At each node, `cases` weigh the values of the rest, and a
variable is summed out once nothing needs it. So a large network costs its width, not its size.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import partial
from typing import TypeAlias

from pmdsl.core import limits
from pmdsl.core.context import Context
from pmdsl.core.errors import Error, ImpossibleEvidence, listing
from pmdsl.core.labels import Domain, Number, Value, label_text
from pmdsl.core.operations import as_number, as_truth, tidy
from pmdsl.core.terms import Op, is_op, mentioned
from pmdsl.engines.games.tree import Draw, InformationSet, Tree
from pmdsl.kinds.games.model import Extensive, Sequential, extensive, finite
from pmdsl.variables import scalar
from pmdsl.variables.arrows import ancestors
from pmdsl.variables.circuit import raise_if_undefined
from pmdsl.variables.model import Formula, Variable

# The values of the live variables, their chance at this node, and what each player has been paid so far.
Case: TypeAlias = tuple[tuple[Value, ...], Number, tuple[Number, ...]]
# What a step reads, and the step.
Step: TypeAlias = tuple[Sequence[str], Callable[[], None]]

_MANY_PARENTS = 6


def offered(options: Value) -> list[Value]:
    """The labels in a choice's list, whose items may be lists and ranges."""
    if not isinstance(options, tuple | range):
        return [options]
    return list({label_text(label): label for part in options for label in offered(part)}.values())


def unfolded(game: Sequential, context: Context) -> Extensive:
    return extensive(game.players, _Unfolding(game, context).run())


def hidden_variables(game: Sequential) -> list[str]:
    """The random variables that bear on the game and that the tree does not show."""
    visible = _visible(game)
    used = ancestors([*visible, *mentioned(x.term for x in game.payoffs)], lambda name: game.variables[name].parents)
    return [name for name in used if name not in visible and scalar.is_random(game.variables[name])]


def _visible(game: Sequential) -> list[str]:
    seen = {parent for name in game.choices for parent in game.variables[name].parents}
    return [name for name in game.variables if name in seen or name in game.choices]


def _summands(term: Value) -> Iterator[Value]:
    if is_op(term, "+"):
        yield from (part for arg in term.args for part in _summands(arg))
    elif is_op(term, "neg") and is_op(term.args[0], "+"):
        yield from (Op("neg", [part], term.span) for part in _summands(term.args[0]))
    else:
        yield term


def _share(part: Number, total: Number) -> Number:
    return 1 if part == total else part / (total if isinstance(total, float) else Fraction(total))


class _Unfolding:
    def __init__(self, game: Sequential, context: Context) -> None:
        self.game = game
        self.context = context
        self.tree = Tree(len(game.players))
        self.variables = dict(game.variables)
        unsure = {name for name, choice in game.choices.items() if choice.when is not True}
        for variable in game.variables.values():
            rule, is_long = variable.rule, len(variable.parents) > _MANY_PARENTS
            # A long sum goes by its compiled steps, so that its terms need not all be live at once.
            if is_long and isinstance(rule, Formula) and not rule.is_random and unsure.isdisjoint(variable.parents):
                self.variables |= {step.name: step._replace(span=variable.span) for step in rule.steps}
        self.domains = {name: variable.domain for name, variable in self.variables.items()}
        self.slots: dict[str, int] = {}
        self.frontier: list[tuple[int, list[Case]]] = [(0, [((), 1, (0,) * len(game.players))])]

    def run(self) -> Tree:
        steps = list(self._steps())
        last_uses = {name: number for number, (names, _) in enumerate(steps) for name in names}
        for number, (_, step) in enumerate(steps):
            self.done = number / len(steps)
            step()
            if len(live := [name for name in self.slots if last_uses.get(name, -1) > number]) < len(self.slots):
                self._keep(live)
        for node, [(_, _, paid)] in self.frontier:
            self.tree.nodes[node] = paid
        return self.tree

    def _steps(self) -> Iterator[Step]:
        game, visible = self.game, _visible(self.game)
        owed = [(player, part) for player, clause in enumerate(game.payoffs) for part in _summands(clause.term)]
        told = ancestors(mentioned(game.conditions), lambda name: self.variables[name].parents)
        for name in told:
            yield self.variables[name].parents, partial(self._draw, self.variables[name])
        if game.conditions:
            yield mentioned(game.conditions), self._condition
        known = set(told)
        for name in [*ancestors([*visible, *mentioned(x for _, x in owed)], lambda x: self.variables[x].parents), ""]:
            if due := [debt for debt in owed if known.issuperset(mentioned(debt[1:]))]:
                owed = [debt for debt in owed if not known.issuperset(mentioned(debt[1:]))]
                yield mentioned(part for _, part in due), partial(self._pay, due)
            if name and name not in known:
                yield (
                    self.variables[name].parents,
                    partial(self._choose if name in game.choices else self._draw, self.variables[name]),
                )
                known.add(name)
            if name in visible and name not in game.choices:
                yield [name], partial(self._reveal, name)

    def _nodes(self) -> Iterator[tuple[int, list[Case]]]:
        """The frontier, which the step fills anew."""
        before, self.frontier = self.frontier, []
        for number, entry in enumerate(before):
            if number % 256 == 0:
                self.context.check("building the game tree", self.done)
            yield entry

    def _require(self, growth: int) -> None:
        size = growth * sum(len(cases) for _, cases in self.frontier)
        limits.require(size, limits.GAME_NODES, "cases to weigh at one step of the game")
        self.context.reserve(size * (400.0 + 16 * len(self.slots)), "the game tree")

    def _draw(self, variable: Variable) -> None:
        if scalar.is_random(variable):
            outcomes = scalar.outcomes_of(variable, self.slots, self.domains)
            self._require(len(outcomes(self.frontier[0][1][0][0])))
            for node, cases in self._nodes():
                drawn = [
                    ((*row, x), p if chance == 1 else chance * p, paid)
                    for row, chance, paid in self._checked(cases)
                    for x, p in outcomes(row)
                ]
                self.frontier.append((node, drawn))
        else:
            value = scalar.value_of(variable, self.slots, self.domains, is_needed=False)
            for node, cases in self._nodes():
                self.frontier.append(
                    (node, [((*row, value(row)), chance, paid) for row, chance, paid in self._checked(cases)])
                )
        self.slots[variable.name] = len(self.slots)

    def _checked(self, cases: list[Case]) -> Iterator[Case]:
        for start in range(0, len(cases), 1024):
            if start:
                self.context.check("weighing the hidden variables", self.done)
            yield from cases[start : start + 1024]

    def _condition(self) -> None:
        holds = scalar.function_of(Op("and", self.game.conditions), self.slots, as_truth)
        kept = [case for case in self._checked(self.frontier[0][1]) if holds(case[0])]
        if not kept:
            raise ImpossibleEvidence("this evidence is impossible")
        total = sum(chance for _, chance, _ in kept)
        self.frontier = [(0, [(row, _share(chance, total), paid) for row, chance, paid in kept])]

    def _reveal(self, name: str) -> None:
        slot, domain = self.slots[name], self.domains[name]
        for node, cases in self._nodes():
            groups: dict[Value, list[Case]] = {}
            for case in cases:
                groups.setdefault(raise_if_undefined(case[0][slot]), []).append(case)
            if len(groups) == 1:
                self.frontier.append((node, cases))
                continue
            labels = sorted(groups, key=lambda label: domain.size if (at := domain.find(label)) is None else at)
            chances = [sum((case[1] for case in groups[x][1:]), groups[x][0][1]) for x in labels]
            for child, label, total in zip(
                self.tree.branch(node, Draw(chances, labels, name)), labels, chances, strict=True
            ):
                self.frontier.append(
                    (child, [(row, _share(chance, total), paid) for row, chance, paid in groups[label]])
                )

    def _choose(self, variable: Variable) -> None:
        name, choice = variable.name, self.game.choices[variable.name]
        is_asked = scalar.function_of(choice.when, self.slots, as_truth)
        moves_at = scalar.function_of(choice.options, self.slots, partial(_moves, variable))
        seen_in, sets = scalar.picker([self.slots[other] for other in choice.knowing]), dict[Value, int]()
        self._require(variable.domain.size if choice.when is True and choice.options is None else 1)
        for node, cases in self._nodes():
            if not is_asked(first := cases[0][0]):
                self.frontier.append((node, [((*row, None), chance, paid) for row, chance, paid in cases]))
                continue
            number, moves = sets.setdefault(seen_in(first), len(self.tree.sets)), moves_at(first)
            if number == len(self.tree.sets):
                self.tree.sets.append(InformationSet(choice.player, moves, name, choice.knowing, seen_in(first)))
            elif moves.texts != self.tree.sets[number].moves.texts:
                unknown = listing([f"`{x}`" for x in choice.options.variables if x not in choice.knowing])
                message = f"the values on offer for `{name}` depend on {unknown}, which the player does not know"
                raise Error(message, variable.span, "add it after `knowing`")
            for child, move in zip(self.tree.branch(node, number), moves.labels, strict=True):
                self.frontier.append((child, [((*row, move), chance, paid) for row, chance, paid in cases]))
        self.slots[name] = len(self.slots)

    def _pay(self, due: Sequence[tuple[int, Value]]) -> None:
        amounts = []
        for player, clause in enumerate(self.game.payoffs):
            total = Op("+", [part for owner, part in due if owner == player], clause.span)
            amounts.append(scalar.function_of(total, self.slots, lambda value: finite(as_number(value))))
        for node, cases in self._nodes():
            paid = [
                (row, chance, tuple([x + amount(row) for x, amount in zip(before, amounts, strict=True)]))
                for row, chance, before in self._checked(cases)
            ]
            self.frontier.append((node, paid))

    def _keep(self, live: Sequence[str]) -> None:
        """Sum out the other variables."""
        pick = scalar.picker([self.slots[name] for name in live])
        self.slots = {name: place for place, name in enumerate(live)}
        for node, cases in self._nodes():
            groups: dict[tuple[Value, ...], list[Case]] = {}
            for case in cases:
                groups.setdefault(pick(case[0]), []).append(case)
            self.frontier.append((node, [_merged(row, own, self.context) for row, own in groups.items()]))


def _merged(row: tuple[Value, ...], cases: Sequence[Case], context: Context) -> Case:
    if len(cases) == 1:
        return row, cases[0][1], cases[0][2]
    context.check()
    total, paid = sum(chance for _, chance, _ in cases), cases[0][2]
    if any(other != paid for _, _, other in cases):
        paid = tuple(tidy(_share(sum(chance * own[x] for _, chance, own in cases), total)) for x in range(len(paid)))
    return row, total, paid


def _moves(variable: Variable, options: Value) -> Domain:
    if options is None:
        return variable.domain
    if not (labels := offered(options)):
        raise Error(f"`{variable.name}` has no value to choose", variable.span, "skip the choice there with `when`")
    return Domain([variable.domain.own(label, variable.name, variable.span) for label in labels])
