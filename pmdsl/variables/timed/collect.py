"""The first pass over a model over time, which tells a variable's own indices from its step."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from pmdsl.core import limits
from pmdsl.core.distributions import chance
from pmdsl.core.errors import Error, count
from pmdsl.core.labels import At, Number
from pmdsl.core.source import Span
from pmdsl.evaluation.asking import only_argument
from pmdsl.evaluation.evaluator import Evaluator
from pmdsl.evaluation.findings import Findings
from pmdsl.evaluation.scope import Overrides, Scope
from pmdsl.syntax import tree, words
from pmdsl.variables.collect import Collector
from pmdsl.variables.timed.grid import Grid
from pmdsl.variables.timed.vocabulary import is_now, moved, offset_of, step_of


class TimedCollector(Collector):
    """`roles` gives the word of each `static`, `action` and `observed`, and where it stands."""

    def __init__(self, block: tree.Model, overrides: Overrides, evaluator: Evaluator, findings: Findings) -> None:
        super().__init__(block.kind, overrides, evaluator, findings)
        self.roles: dict[str, tuple[str, Span]] = {}
        self.grid: Grid | None = None
        self.slip: tuple[Number, Span] | None = None
        self.statics: set[str] = set()
        # How many indices of its own each name has. The surest sign of that wins.
        self.arities = {name: arity for _, name, arity in sorted(self._signs(block.body, ()), key=lambda sign: sign[0])}

    def take(self, statement: tree.Statement, scope: Scope) -> None:
        if getattr(statement, "word", "let") not in words.MODEL_WORDS[self.kind]:
            return super().take(statement, scope)
        match statement:
            case tree.Declaration(word="static" | "action" | "observed"):
                for node in statement.names:
                    if (
                        self.roles.setdefault(self.name_of(node, scope), (statement.word, node.span))[1]
                        is not node.span
                    ):
                        raise Error(f"`{node.span.text}` is declared twice", node.span)
                if statement.values or statement.word == "action":
                    self.declare(statement, scope)
            case tree.Directive(word="grid"):
                if self.grid or not isinstance(text := self.evaluator.known(only_argument(statement), scope), str):
                    raise Error("a model has one grid, drawn as text", hint='write `grid """…"""`')
                self.grid = Grid(text, statement.span)
            case tree.Directive(word="slip"):
                if self.slip:
                    raise Error("`slip` is given twice")
                self.slip = chance(self.evaluator.known(only_argument(statement), scope)), statement.span
                if self.slip[0] > 0.5:
                    raise Error("`slip` is the chance of going to each side, so it is at most 0.5")
            case _:
                super().take(statement, scope)
        return None

    def declare(self, statement: tree.Declaration, scope: Scope) -> None:
        for node in statement.names:
            if isinstance(self.name_of(node, scope), At):
                raise Error("a variable has the same values at every step", node.span, "declare it without a step")
        super().declare(statement, scope)

    def name_of(self, node: tree.Expression, scope: Scope) -> str:
        family, groups, primes = _parts(node)
        indices = [index for group in groups for index in group]
        if not isinstance(family, tree.Name):
            return super().name_of(family, scope)
        arity = self.arities.get(family.text, max(len(indices) - (not primes), 0))
        if not arity <= len(indices) <= arity + (not primes):
            hint = "a variable that is indexed in a `for` or a `var` has those indices first"
            raise Error(f"`{family.text}` has {count(arity, 'label')} in brackets, and then a step", node.span, hint)
        name = super().name_of(tree.Index(node.span, family, indices[:arity]) if arity else family, scope)
        if family.text in self.statics or len(indices) == arity:
            return name if family.text in self.statics else moved(name, primes)
        if is_now(indices[-1], scope):
            return moved(name, offset_of(self.evaluator, indices[-1], scope))
        step = step_of(self.evaluator.known(indices[-1], scope), indices[-1])
        limits.require(abs(step), limits.LAG, "steps before the general rule", indices[-1].span)
        return At(name, step)

    def _signs(self, statements: Sequence[tree.Statement], loops: Sequence[str]) -> Iterator[tuple[int, str, int]]:
        """For each variable that is declared or defined: how sure a sign it is, its name, and its own indices."""
        for statement in statements:
            if isinstance(statement, tree.For):
                yield from self._signs(statement.body, [*loops, statement.name.text])
            for node in _targets(statement):
                family, groups, primes = _parts(node)
                if not isinstance(family, tree.Name):
                    continue
                names = [{getattr(part, "text", "") for part in tree.walk(x)} for group in groups for x in group]
                looped = [place for place, used in enumerate(names, 1) if used.intersection(loops)]
                if getattr(statement, "word", "") == "static":
                    self.statics.add(family.text)
                if names and "t" in names[-1] and "t" not in loops:
                    yield 3, family.text, len(names) - 1
                elif primes or isinstance(statement, tree.Declaration) or not names:
                    yield 4 if isinstance(statement, tree.Declaration) else 3, family.text, len(names)
                elif looped and len(groups) == 1:
                    yield 2, family.text, looped[-1]
                else:
                    yield 1, family.text, len(names) - 1


def _targets(statement: tree.Statement) -> Sequence[tree.Expression]:
    match statement:
        case tree.Declaration() if statement.word != "type":
            return statement.names
        case tree.Definition():
            return [statement.target]
        case (
            tree.TableStatement(head=tree.Call(args=[target]))
            | tree.ExpressionStatement(value=tree.Chain(operands=[tree.Call(args=[target]), _]))
        ):
            return [target.operands[0] if isinstance(target, tree.Chain) else getattr(target, "operand", target)]
    return []


def _parts(node: tree.Expression) -> tuple[tree.Expression, list[Sequence[tree.Expression]], int]:
    """What stands first, the indices in each pair of brackets, and the number of primes."""
    primes, groups = 0, list[Sequence[tree.Expression]]()
    while isinstance(node, tree.Primed):
        node, primes = node.variable, primes + 1
    while isinstance(node, tree.Index):
        groups.insert(0, node.indices)
        node = node.holder
    return node, groups, primes
