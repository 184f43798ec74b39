"""Comments as prose. Only a few marks mean anything, so that `a*b*c` and `<b>` stay as they were typed."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import groupby

from pmdsl.core.markup import escaped, sentence

_HEADING = re.compile(r"(#{2,4})\s+(\S.*?)[\s#]*$")
_RULE = re.compile(r"#[\s#=*-]*$|#!.*")
_ITEM = re.compile(r"# ?(?:[-*]|(\d{1,4})[.)]) +(.*)")


def heading_of(comment: str) -> str | None:
    return found[2] if (found := _HEADING.match(comment)) else None


def prose(comments: Sequence[str]) -> str:
    """The comments are the lines of one run, each with its `#`."""
    parts = []
    roles = list[str]()
    for line in comments:
        roles.append(_role(line, roles[-1] if roles else ""))
    for role, run in groupby(zip(roles, comments, strict=True), lambda pair: pair[0]):
        lines = [line for _, line in run]
        if role == "heading":
            levels = [(len(line) - len(line.lstrip("#")), heading_of(line) or "") for line in lines]
            parts += [f"<h{level}>{_words(text)}</h{level}>" for level, text in levels]
        elif role == "list":
            parts.append(_list(lines))
        elif role == "verbatim":
            parts.append("<pre>" + "\n".join(escaped(line[2:].expandtabs(4)) for line in lines) + "</pre>")
        elif role == "text":
            parts.append(f"<p>{_words(' '.join(line.lstrip('#').strip() for line in lines))}</p>")
    return "\n".join(parts)


def _role(line: str, before: str) -> str:
    is_indented = line[1:].startswith(("   ", "\t"))
    if _RULE.match(line) and not (is_indented and line[1:].strip()):
        return "break"
    if _ITEM.match(line) or (is_indented and before == "list"):
        return "list"
    return "heading" if heading_of(line) else "verbatim" if is_indented else "text"


def _list(lines: Sequence[str]) -> str:
    items: list[tuple[str | None, str]] = []
    for line in lines:
        if item := _ITEM.match(line):
            items.append((item[1], item[2]))
        else:
            items[-1] = items[-1][0], f"{items[-1][1]} {line[1:].strip()}"
    body = "".join((f'<li value="{n}">' if n else "<li>") + f"{_words(text)}</li>" for n, text in items)
    return f"<ol>{body}</ol>" if items[0][0] else f"<ul>{body}</ul>"


def _words(text: str) -> str:
    return sentence(text.replace("\t", " "))
