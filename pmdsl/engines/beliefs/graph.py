"""A policy as a graph: a node for each vector that the policy comes to use, and an edge for each signal."""

from __future__ import annotations

from collections import deque
from typing import NamedTuple

import numpy as np

from pmdsl.core.arrays import Floats
from pmdsl.engines.beliefs.model import Hidden, Plans


class PolicyGraph(NamedTuple):
    """Node 0 is the start. `beliefs[node]` is the first belief that led there, and `edges[node][signal]` is the next
    node. If `is_cut`, there were too many nodes, and the edges to those left out are missing."""

    actions: list[int]
    beliefs: list[Floats]
    edges: list[dict[int, int]]
    is_cut: bool


def policy_graph(model: Hidden, plans: Plans, belief: Floats, most_nodes: int) -> PolicyGraph:
    best = _best(plans, belief)
    nodes, actions, beliefs, possible = {best: 0}, [int(plans.actions[best])], [belief], [belief > 0]
    edges: list[dict[int, int]] = [{}]
    waiting, is_cut = deque([(0, belief)]), False
    while waiting:
        node, belief = waiting.popleft()
        joint = model.following(belief, actions[node])
        for signal in np.flatnonzero(joint.any(axis=1)).tolist():
            after = joint[signal] / joint[signal].sum()
            if signal not in edges[node]:
                if (best := _best(plans, after)) not in nodes:
                    if len(nodes) >= most_nodes:
                        is_cut = True
                        continue
                    nodes[best] = len(nodes)
                    actions.append(int(plans.actions[best]))
                    beliefs.append(after)
                    possible.append(np.zeros(len(after), bool))
                    edges.append({})
                edges[node][signal] = nodes[best]
            # A later visit may bring states, and so signals, that the first ruled out.
            if after[~possible[target := edges[node][signal]]].any():
                possible[target] |= after > 0
                waiting.append((target, after))
    return PolicyGraph(actions, beliefs, [dict(sorted(edge.items())) for edge in edges], is_cut)


def _best(plans: Plans, belief: Floats) -> int:
    """The first of the best vectors, so that rounding does not split a node in two."""
    states = np.flatnonzero(belief)
    values = plans.vectors @ belief if 8 * len(states) > len(belief) else plans.vectors[:, states] @ belief[states]
    return int((values >= values.max() - 1e-12 * abs(values.max())).argmax())
