"""Parse text: feed Lark the tokens as their place decides them, and go on after an error."""

from __future__ import annotations

import functools
import re
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from lark.exceptions import UnexpectedToken

from pmdsl.core import limits
from pmdsl.core.context import Context
from pmdsl.core.errors import Error, LimitReached, ParseError, Unfinished, in_order, raise_all
from pmdsl.core.source import Source, Span
from pmdsl.syntax import diagnose, grammar, tree, words
from pmdsl.syntax.build import PLAIN_ROWS
from pmdsl.syntax.scanner import CLOSERS, EOF, GAP, OPENERS, Token

_MOST_ERRORS = 100
_CONTINUES = re.compile(r"[|∧∨]|(?:and|or|then|else)\b|(?:using|knowing|when)\b(?!\s*[:,~='\[.])")
_COMMENT = re.compile("#.*")
_OPERAND_STARTS = frozenset({"NAME", "NUMBER", "STRING", "NOT", "QUANTIFIER", "UNKNOWN"})
_INFIX_WORDS = (words.RESERVED | words.SOFT) - {"not", "if", "forall", "exists", "match"}


class _Frame(NamedTuple):
    """An open bracket. `role` is `block`, `table` or `bracket`, and `kind` that of the model around it."""

    opener: Token
    role: str
    kind: str | None
    height: int


def parse(source: Source, context: Context | None = None, start: int = 0) -> tree.Module:
    """The statements that could be read from `start` on, with an error for each that could not."""
    return _Reader(source, start).read(context or Context())


def starts_statement(text: str, start: int) -> bool:
    """Whether the line there is sure to be read alike whatever finished statement is above it."""
    return text[start : start + 1].isalpha() and not _CONTINUES.match(text, start)


@functools.lru_cache(maxsize=1024)
def parse_statement(text: str) -> tree.Statement:
    """The one statement in a string that a Python caller passed."""
    module = parse(Source("<query>", text))
    raise_all(module.errors)
    if len(module.statements) != 1:
        raise ParseError("expected one query", module.statements[1].span if module.statements else None)
    return module.statements[0]


@functools.lru_cache(maxsize=1024)
def parse_expressions(text: str) -> Sequence[tree.Expression]:
    """The expressions, separated by commas, in a string that a Python caller passed."""
    try:
        statement = parse_statement(f"[{text}\n]" if "#" in text else f"[{text}]")
    except ParseError as error:
        if error.span and error.span.text == "|":
            error.hint = "pass the evidence as `given`, or the whole query to `query`; for a disjunction write `or`"
        raise
    if not isinstance(statement, tree.ExpressionStatement) or not isinstance(statement.value, tree.ListOf):
        raise ParseError("expected formulas separated by commas", statement.span)
    return statement.value.items


class _Reader:
    def __init__(self, source: Source, start: int) -> None:
        self.source = source
        self.scanner = grammar.scanner()
        self.state: Any = grammar.parser().parse_interactive("").parser_state
        self.position = start
        self.last = Token(source, start, start, "_END", "")
        self.first = self.last  # of the statement being read
        self.frames = [_Frame(self.last, "block", None, 1)]
        self.comments: dict[int, Span] = {}
        self.errors: list[Error] = []

    def read(self, context: Context) -> tree.Module:
        self._feed(self.last)
        while len(self.errors) < _MOST_ERRORS:
            token = self.scanner.token(self.source, self.position)
            self.position = token.end
            if token.type == GAP:
                context.check()
            try:
                self._take(token)
            except (UnexpectedToken, Error) as failure:
                self._recover(token, failure)
                # The rest of such a text would only repeat the refusal.
                if isinstance(failure, LimitReached):
                    break
            if token.type == EOF:
                break
        if self.errors and (foreign := diagnose.other_language(self.source)):
            return tree.Module([], [], [foreign])
        return tree.Module(self.state.value_stack[0], list(self.comments.values()), in_order(self.errors))

    @property
    def _accepted(self) -> Collection[str]:
        accepted: Collection[str] = self.state.parse_conf.states[self.state.state_stack[-1]]
        return accepted

    def _feed(self, token: Token) -> None:
        self.state.feed_token(token)
        self.last = token

    def _end_statement(self, token: Token) -> None:
        self._feed(Token(self.source, token.start, token.start, "_END", token.value))

    def _take(self, token: Token) -> None:
        frame = self.frames[-1]
        if token.type == GAP:
            self._keep_comments(token)
            is_open = frame.role == "bracket" or "_END" not in self._accepted
            # In a model with tables, a brace that starts a line can only open the table of the line above.
            has_tables = frame.kind not in (None, "rules")
            is_open |= has_tables and self.last.value == ")" and self.source.text.startswith("{", token.end)
            if not is_open and not _CONTINUES.match(self.source.text, token.end):
                self._end_statement(token)
            return None
        if token.type == EOF:
            if len(self.frames) > 1:
                raise Unfinished(f"this `{frame.opener.value}` is never closed", frame.opener)
            # The second end makes the parser add the last statement to its list.
            self._end_statement(token)
            self._end_statement(token)
            return None
        starts = frame.role != "bracket" and self.last.type in ("_END", "OPEN_BLOCK", "PLAIN_ROWS")
        if starts and frame.role == "table":
            if rows := PLAIN_ROWS.match(self.source.text, token.start):
                self.position = rows.end()
                return self._feed(Token(self.source, token.start, rows.end(), "PLAIN_ROWS", ""))
        elif starts:
            self.first = token
            self._check_leading_sign(token)
        if token.type == "NAME":
            if starts and frame.role == "block" and token.value in words.STATEMENT_WORDS:
                token.type = self._statement_word(token, frame.kind)
            elif token.value in words.RESERVED or token.value in words.SOFT:
                token.type = self._keyword(token)
        elif token.value in OPENERS:
            return self._open(token, frame)
        elif token.value in CLOSERS:
            return self._close(token, frame)
        elif token.value == "=>" and frame.kind == "pcfg" and frame.role == "block" and self.first.type == "NAME":
            token.type = "PRODUCES"
        return self._feed(token)

    def _open(self, token: Token, frame: _Frame) -> None:
        if len(self.frames) > limits.NESTING:
            raise limits.too_deep(token)
        if token.value == "{" and "OPEN_RECORD" in self._accepted:
            token.type = "OPEN_RECORD"
        self._feed(token)
        role = "bracket" if token.type != "OPEN_BLOCK" else "table" if "PLAIN_ROWS" in self._accepted else "block"
        kind = self.first.value if role == "block" and self.first.type == "KIND" else frame.kind
        self.frames.append(_Frame(token, role, kind, len(self.state.state_stack)))

    def _close(self, token: Token, frame: _Frame) -> None:
        if token.value == "}" and frame.role != "bracket" and len(self.frames) > 1:
            self._end_statement(token)
        self._feed(token)
        self.frames.pop()

    def _keep_comments(self, gap: Token) -> None:
        if "#" in gap.value:
            for comment in _COMMENT.finditer(self.source.text, gap.start, gap.end):
                self.comments[comment.start()] = Span(self.source, *comment.span())

    def _check_leading_sign(self, token: Token) -> None:
        if token.type in ("MINUS", "PLUS") and self.last.type == "_END" and "\n" in self.last.value:
            self._end_statement(self.last)
            if self.state.value_stack[-2]:
                hint = f"to go on with the line above, end that line with the `{token.value}`; otherwise add brackets"
                raise ParseError(f"a line cannot start with `{token.value}` after a finished statement", token, hint)

    def _statement_word(self, token: Token, kind: str | None) -> str:
        """The terminal of a word that may start a statement. It is a name wherever it reads as one."""
        word, after = token.value, self.scanner.token(self.source, token.end)
        is_local = word in (words.MODEL_WORDS[kind] if kind else words.TOP_WORDS)
        terminal = self.scanner.types.get(word) or (
            "KIND" if word in words.MODEL_WORDS else "DECLARATION" if word in words.DECLARATIONS else "DIRECTIVE"
        )
        if after.type in _OPERAND_STARTS:
            is_infix = after.value in _INFIX_WORDS or (after.value == "if" and kind == "rules")
            return "NAME" if is_infix and not (is_local and after.value in words.SOFT) else terminal
        if terminal == "DECLARATION" and word == "unknown" and is_local and after.value == "[":
            return terminal
        if terminal not in ("DIRECTIVE", "REFINE") or not is_local:
            return "NAME"
        if after.type in (GAP, EOF, "_END", "CLOSE_BRACE"):
            return terminal if word == "retract" else "NAME"
        is_index = after.value == "[" and after.start == token.end
        could_define = kind not in (None, "planning", "logic", "rules") and (after.value == "~" or is_index)
        return terminal if after.value in ("(", "[", "{", "-", "+", "~") and not could_define else "NAME"

    def _keyword(self, token: Token) -> str:
        terminal, accepted = self.scanner.types[token.value], self._accepted
        if self.last.type == "_DOT":
            return "NAME"
        if token.value in words.RESERVED or (terminal in accepted and "NAME" not in accepted):
            return terminal
        after = self.scanner.token(self.source, token.end)
        openers = ("(", "~", "[") if terminal == "GIVEN" else ("(",)
        has_operand = (after.type in _OPERAND_STARTS and after.value not in _INFIX_WORDS) or after.value in openers
        return terminal if terminal in accepted and has_operand else "NAME"

    def _recover(self, token: Token, failure: UnexpectedToken | Error) -> None:
        """Report the error, drop the statement or row, and move to the start of the next."""
        brackets: list[Token] = []
        while self.frames[-1].role == "bracket":
            brackets.insert(0, self.frames.pop().opener)
        frame, before = self.frames[-1], self.last
        unclosed = [] if isinstance(failure, LimitReached) else [b for b in brackets if not self._is_closed(b)]
        is_new_line = before.type != "_END" and "\n" in self.source.text[before.end : token.start]
        if isinstance(failure, Error):
            error = failure.at(before)
        elif unclosed and (is_new_line or token.type == "_END"):
            error = ParseError(f"this `{unclosed[-1].value}` is never closed", unclosed[-1])
        else:
            error = diagnose.unexpected(token, before, failure.expected, brackets[-1].value if brackets else frame.role)
            if frame.kind == "pcfg" and not brackets:
                error.hint = 'a rule is `S -> NP "word" [0.5]`; a symbol with other characters goes in `backticks`'
        self.errors.append(error)

        if token.type == EOF:
            frame = self.frames[0]
        if before.type in ("_END", "OPEN_BLOCK", "PLAIN_ROWS"):
            self._end_statement(token)
        del self.state.state_stack[frame.height + 1 :], self.state.value_stack[frame.height :]
        self.state.value_stack[-1].append(tree.Broken(error.span or token))
        self._end_statement(token)
        if isinstance(failure, UnexpectedToken) and is_new_line and unclosed:
            self.position = token.start
        elif not isinstance(failure, LimitReached):
            self._skip(token, len(brackets) - len(unclosed))

    def _skip(self, start: Token, depth: int) -> None:
        self.position = len(self.source.text)
        for token in self.scanner.tokens(self.source, start.start):
            if token.type == GAP:
                self._keep_comments(token)
            ends = token.type == "_END" or (token.type == GAP and not _CONTINUES.match(self.source.text, token.end))
            if depth == 0 and (ends or (token.value == "}" and len(self.frames) > 1)):
                self.position = token.start
                return
            if token.value in OPENERS:
                depth += depth > 0 or self._is_closed(token)
            elif token.value in CLOSERS:
                depth = max(depth - 1, 0)

    def _is_closed(self, opener: Token) -> bool:
        expected: list[str] = []
        for token in self.scanner.tokens(self.source, opener.start):
            if token.value in OPENERS:
                expected.append(OPENERS[token.value])
            elif token.value in CLOSERS and (token.value != expected.pop() or not expected):
                return not expected and token.value == OPENERS[opener.value]
        return False
