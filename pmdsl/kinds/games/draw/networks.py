"""A decision network: chance in ovals, decisions in boxes and payoffs in diamonds. A dashed arrow is knowledge."""

from __future__ import annotations

from pmdsl.core import drawing
from pmdsl.core.drawing import Diagram
from pmdsl.core.terms import mentioned
from pmdsl.kinds.games.draw.style import colour_of, label
from pmdsl.kinds.games.model import Sequential
from pmdsl.variables.scalar import is_random


def network(game: Sequential) -> Diagram:
    diagram = drawing.new_diagram(len(game.variables) + len(game.players))
    numbers = {name: str(number) for number, name in enumerate(game.variables)}
    for name, variable in game.variables.items():
        if choice := game.choices.get(name):
            chooser = [f"by {game.players[choice.player]}"] * (len(game.players) > 1)
            diagram.node(
                numbers[name],
                label(name, *chooser),
                shape="box",
                style="filled",
                fillcolor=drawing.ASKED,
                color=colour_of(choice.player),
            )
        else:
            diagram.node(
                numbers[name],
                label(name),
                style="filled",
                fillcolor=drawing.PLAIN,
                peripheries="1" if is_random(variable) else "2",
            )
        for parent in variable.parents:
            diagram.edge(numbers[parent], numbers[name], style="dashed" if choice else "solid")
    for player, (name, clause) in enumerate(zip(game.players, game.payoffs, strict=False)):
        text = label("payoff", name) if len(game.players) > 1 else label("payoff")
        diagram.node(
            f"payoff{player}", text, shape="diamond", style="filled", fillcolor=drawing.GIVEN, color=colour_of(player)
        )
        for parent in mentioned([clause.term]):
            diagram.edge(numbers[parent], f"payoff{player}")
    return diagram
