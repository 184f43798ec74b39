"""A policy with a horizon as a graph: a node for each plan that is reached, at each number of steps left."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pmdsl.core.arrays import Floats
from pmdsl.engines.beliefs.graph import PolicyGraph
from pmdsl.engines.beliefs.model import Hidden, Plans


def unfolded(model: Hidden, plans: Sequence[Plans], belief: Floats, most_nodes: int) -> PolicyGraph:
    nodes, beliefs, is_cut = [(len(plans) - 1, int((plans[-1].vectors @ belief).argmax()))], [belief], False
    edges: list[dict[int, int]] = []
    for (later, plan), shares in zip(nodes, beliefs, strict=False):
        edges.append({})
        joint = model.following(shares, int(plans[later].actions[plan]))
        for signal in np.flatnonzero(joint.any(axis=1)).tolist() if later else ():
            node = later - 1, int((plans[later - 1].vectors @ joint[signal]).argmax())
            if node not in nodes and not (is_cut := is_cut or len(nodes) >= most_nodes):
                nodes.append(node)
                beliefs.append(joint[signal] / joint[signal].sum())
            if node in nodes:
                edges[-1][signal] = nodes.index(node)
    return PolicyGraph([int(plans[later].actions[plan]) for later, plan in nodes], beliefs, edges, is_cut)
