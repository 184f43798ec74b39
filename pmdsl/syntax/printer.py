"""Print a syntax tree as text that parses back to it, with brackets only where precedence needs them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from pmdsl.core.errors import width
from pmdsl.syntax import operators, tree, words
from pmdsl.syntax.build import ordinary_rows

_INDENT = "  "
_LINE_WIDTH = 100
_INLINE_ROWS = 3


def name(text: str) -> str:
    return text if words.is_plain_name(text) or text in ("true", "false", "_") else words.quoted(text, "`")


def expression(node: tree.Expression, lowest: int = operators.OPEN) -> str:
    """The expression, in brackets if it binds more loosely than `lowest`."""
    text, level = _expression(node)
    return f"({text})" if level < lowest else text


def statement(node: tree.Statement) -> list[str]:
    """The lines of a model, or of a statement about variables."""
    match node:
        case tree.Model():
            body = [_INDENT + line for inner in node.body for line in statement(inner)]
            return [f"{node.kind} {name(node.name.text)} {{", *body, "}"]
        case tree.Schema():
            body = [_INDENT + line for inner in node.body for line in statement(inner)]
            return [f"{node.word} {expression(node.head)} {{", *body, "}"]
        case tree.Let(parameters=None):
            return [f"let {name(node.name.text)} = {expression(node.value)}"]
        case tree.Refinement():
            return [f"refine {_listed(node.steps)}{f' when {expression(node.when)}' if node.when else ''}"]
        case tree.Rule():
            chance = f"{expression(node.chance, operators.IFF)} :: " if node.chance else ""
            return [f"{chance}{expression(node.head)}{f' if {expression(node.body)}' if node.body else ''}"]
        case tree.Declaration():
            values = "" if node.values is None else f": {_listed(node.values)}"
            return [f"{node.word} {_listed(node.names)}{values}"]
        case tree.Definition(value=tree.Match() as long) if len(long.rows) > _INLINE_ROWS:
            return _block(f"{expression(node.target)} {node.op} match {_listed(long.subjects)}", long.rows)
        case tree.Directive(args=[tree.Match() as long], worth=None) if len(long.rows) > _INLINE_ROWS:
            return _block(f"{node.word} match {_listed(long.subjects)}", long.rows)
        case tree.Payoff(value=tree.Match() as long) if len(long.rows) > _INLINE_ROWS:
            return _block(f"payoff {expression(node.player)} := match {_listed(long.subjects)}", long.rows)
        case tree.Payoff():
            return [f"payoff {expression(node.player)} := {expression(node.value)}"]
        case tree.Choice():
            knowing = "" if node.knowing is None else f" knowing {_listed(node.knowing)}"
            when = f" when {expression(node.when)}" if node.when else ""
            chosen = f"{expression(node.variable)}: {_listed(node.values)}"
            return [f"{expression(node.player)} chooses {chosen}{knowing}{when}"]
        case tree.Directive(word="tree", args=[root]):
            return _nested("tree ", root, "")
        case tree.Definition():
            return [f"{expression(node.target)} {node.op} {expression(node.value)}"]
        case tree.Production():
            return _production(node)
        case tree.ExpressionStatement():
            return [expression(node.value)]
        case tree.Directive(args=[tree.String(is_block=True) as block]):
            return [f'{node.word} """', *(_INDENT + line for line in block.value.splitlines()), '"""']
        case tree.Directive():
            if node.worth:
                test, worth = (expression(part, operators.IFF) for part in (node.args[0], node.worth))
                return [f"{node.word} {test} worth {worth}"]
            return [f"{node.word} {_listed(node.args)}"]
        case tree.TableStatement():
            head, rows = expression(node.head), _cells(node.rows)
            if len(rows) <= 2 and len(line := f"{head} {_on_one_line(rows)}") <= _LINE_WIDTH:
                return [line]
            return _block(head, node.rows)
    raise TypeError(f"the printer has no rule for {type(node).__name__}")


def _nested(head: str, node: tree.Expression, margin: str) -> list[str]:
    """A call on one line if it fits, and otherwise with a line for each of its arguments."""
    if isinstance(node, tree.Entry):
        return _nested(f"{expression(node.key, operators.IFF)}: ", node.value, margin)
    line = margin + head + expression(node)
    if len(line) <= _LINE_WIDTH or not isinstance(node, tree.Call):
        return [line]
    lines = [f"{margin}{head}{expression(node.callee)}("]
    for arg in node.args:
        lines += _nested("", arg, margin + _INDENT)
        lines[-1] += "," * (arg is not node.args[-1])
    return [*lines, f"{margin})"]


def _production(node: tree.Production) -> list[str]:
    def symbol(part: tree.Expression) -> str:
        is_special = isinstance(part, tree.Name) and part.text in ("ε", "ϵ", *words.STATEMENT_WORDS)
        return words.quoted(part.text, "`") if is_special else expression(part)  # type: ignore[attr-defined]

    head, lines = symbol(node.symbol), list[str]()
    for parts, chance in node.alternatives:
        text = (" ".join(map(symbol, parts)) or "ε") + (f" [{expression(chance)}]" if chance else "")
        if lines and len(lines[-1]) + len(text) < _LINE_WIDTH:
            lines[-1] += f" | {text}"
        else:
            lines.append(f"{' ' * min(width(head), 12)}  | {text}" if lines else f"{head} -> {text}")
    return lines


def _block(head: str, rows: Sequence[tree.Node]) -> list[str]:
    return [f"{head} {{", *(_INDENT + line for line in aligned(_cells(rows))), "}"]


def _expression(node: tree.Expression) -> tuple[str, int]:
    match node:
        case tree.Chain():
            level = operators.BINARY[node.ops[0]]
            first, *rest = (expression(operand, level + 1) for operand in node.operands)
            gap = "" if level in (operators.RANGE, operators.POWER) else " "
            return first + "".join(f"{gap}{op}{gap}{text}" for op, text in zip(node.ops, rest, strict=True)), level
        case tree.Unary():
            level = operators.PREFIX[node.op]
            return f"{node.op}{' ' * node.op.isalpha()}{expression(node.operand, level)}", level
        case tree.If():
            branches = (f"if {expression(test)} then {expression(value)} else " for test, value in node.branches)
            return "".join(branches) + expression(node.otherwise), operators.OPEN
        case tree.Quantifier():
            binders = (name(n.text) + (f" in {expression(values)}" if values else "") for n, values in node.binders)
            return f"{node.word} {', '.join(binders)}: {expression(node.body)}", operators.OPEN
    return _primary(node), operators.POSTFIX


def _primary(node: tree.Expression) -> str:
    def holder(inner: tree.Expression) -> str:
        return expression(inner, operators.POSTFIX)

    match node:
        case tree.Name():
            return name(node.text)
        case tree.Number():
            return node.text
        case tree.String():
            return words.quoted(node.value, '"')
        case tree.Unknown():
            return "?"
        case tree.Group():
            return f"({expression(node.inner)})"
        case tree.ListOf():
            return f"({_listed(node.items)})" if node.is_round else f"[{_listed(node.items)}]"
        case tree.RecordOf():
            return f"{{{_listed(node.items)}}}"
        case tree.Entry():
            return f"{expression(node.key, operators.IFF)}: {expression(node.value)}"
        case tree.Generator():
            return " ".join([expression(node.item), *map(_primary, node.clauses)])
        case tree.Clause():
            return f"{f'for {name(node.name.text)} in' if node.name else 'if'} {expression(node.value)}"
        case tree.Call():
            given = f"{' | ' if node.args else 'given '}{_listed(node.given)}" if node.given else ""
            return f"{holder(node.callee)}({_listed(node.args)}{given})"
        case tree.Index():
            return f"{holder(node.holder)}[{_listed(node.indices)}]"
        case tree.Field():
            return f"{holder(node.holder)}.{name(node.name.text)}"
        case tree.Primed():
            return f"{holder(node.variable)}'"
        case tree.Using():
            options = "" if node.options is None else f"({_listed(node.options)})"
            return f"{holder(node.query)} using {name(node.backend.text)}{options}"
        case tree.Match():
            return f"match {_listed(node.subjects)} {_on_one_line(_cells(node.rows))}"
    raise TypeError(f"the printer has no rule for {type(node).__name__}")


def _listed(nodes: Iterable[tree.Expression]) -> str:
    return ", ".join(map(expression, nodes))


def _cells(rows: Sequence[tree.Node]) -> list[tuple[list[str], str]]:
    every = [row for run in rows for row in (ordinary_rows(run) if isinstance(run, tree.PlainRows) else [run])]
    return [
        ([expression(key, operators.IFF) for key in row.keys], _listed(row.values))
        for row in every
        if isinstance(row, tree.Row)
    ]


def _on_one_line(rows: Sequence[tuple[list[str], str]]) -> str:
    return "{ " + "; ".join(f"{', '.join(keys)}: {values}" for keys, values in rows) + " }"


def aligned(rows: Sequence[tuple[list[str], str]]) -> list[str]:
    """The rows with their keys in columns."""
    rooms = [max(map(width, set(column))) for column in zip(*(keys for keys, _ in rows), strict=True)]
    marks = [","] * (len(rooms) - 1) + [":"]
    return [
        "".join(f"{key}{mark} {' ' * (room - width(key))}" for key, mark, room in zip(keys, marks, rooms, strict=True))
        + values
        for keys, values in rows
    ]
