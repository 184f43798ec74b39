"""A game in which two players take turns to act on some state variables."""

from __future__ import annotations

from pmdsl.core.errors import Error, count
from pmdsl.core.labels import At
from pmdsl.core.source import Span
from pmdsl.evaluation.evaluator import Evaluator
from pmdsl.evaluation.findings import Findings
from pmdsl.evaluation.scope import Overrides, Scope, Skipped
from pmdsl.kinds.games.lower.players import GameCollector
from pmdsl.kinds.games.model import TURN, Turns
from pmdsl.syntax import tree
from pmdsl.variables.clauses import Clause, clause
from pmdsl.variables.timed.collect import TimedCollector
from pmdsl.variables.timed.lower import TimedLowering
from pmdsl.variables.timed.vocabulary import vocabulary_of


class _Collector(GameCollector, TimedCollector):
    pass


def lower(block: tree.Model, scope: Scope, overrides: Overrides, evaluator: Evaluator, findings: Findings) -> Turns:
    failures, collector = findings.failures, _Collector(block, overrides, evaluator, findings)
    collector.collect(block, scope)
    players = list(collector.players)
    if len(players) != 2:
        if findings.failures > failures:
            raise Skipped
        hint = "write `player First, Second`; for one player, write an `mdp`"
        raise Error(f"two players take turns, and this game has {count(len(players), 'player')}", hint=hint)
    for strategies, span in collector.players.values():
        if strategies:
            raise Error("the moves of this game are its `action`", span, "declare only the players' names")
    supplied = _supply_turn(collector, players, scope, span)
    lowering = TimedLowering(collector)
    with evaluator.inside(lowering.vocabulary):
        process = lowering.process(block)
    clauses: dict[str, list[Clause]] = {"require": [], "terminal": [], "evaluate": []}
    with evaluator.inside(vocabulary_of(process)):
        for statement, own_scope in collector.own:
            assert isinstance(statement, tree.Directive)
            with findings.at(statement.span):
                if statement.word == "evaluate" and clauses["evaluate"]:
                    raise Error("`evaluate` is given twice")
                clauses[statement.word].append(clause(statement, own_scope, evaluator))
    if not clauses["terminal"] and not clauses["evaluate"] and findings.failures == failures:
        findings.add(Error("this game never ends", block.name.span, "write `terminal test worth amount`"))
    if all(x.worth is None for x in clauses["terminal"]) and not clauses["evaluate"] and findings.failures == failures:
        hint = "add `worth` and the first player's payoff to a `terminal`"
        findings.add(Error("no ending of this game is worth anything", clauses["terminal"][0].span, hint))
    return Turns(
        players, process, clauses["require"], clauses["terminal"], next(iter(clauses["evaluate"]), None), supplied
    )


def _supply_turn(collector: _Collector, players: list[str], scope: Scope, span: Span) -> list[str]:
    """Declare `Turn`. Unless the game says otherwise, the first player starts and they alternate."""
    if TURN in collector.drafts:
        hint = f"to change who moves, write `{TURN}[0] := …` or `{TURN}' := …`"
        raise Error(
            f"`{TURN}` is the player to move, which the game declares itself", collector.drafts[TURN].span, hint
        )
    turn, (first, second) = tree.Name(span, TURN), (tree.String(span, player) for player in players)
    collector.declare(tree.Declaration(span, "var", [turn], [first, second]), scope)
    steps = [name for name in collector.drafts if isinstance(name, At)]
    start = tree.Number(span, min((name.step for name in steps if not name.is_relative), default=0), "")
    rules = {
        "start": (tree.Index(span, turn, [start]), first),
        "next": (tree.Primed(span, turn), tree.If(span, [(tree.Chain(span, ["="], [turn, first]), second)], first)),
    }
    written = {"next" if name.is_relative else "start" for name in steps if name.base == TURN}
    for target, value in (rule for part, rule in rules.items() if part not in written):
        collector.take(tree.Definition(span, target, ":=", value), scope)
    return [part for part in rules if part not in written]
