"""One step of a decision problem or a game: which variables are its state, and the rules that lead to the next."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from pmdsl.core.errors import Error, Unsupported
from pmdsl.core.labels import At, Value, base_of
from pmdsl.core.source import Span
from pmdsl.core.terms import Ref, mentioned, substituted
from pmdsl.variables.arrows import ancestors
from pmdsl.variables.model import Formula, Variable, renamed
from pmdsl.variables.timed.model import Process, Stream, lag_of
from pmdsl.variables.timed.vocabulary import moved


class Frame:
    """Names are as the model writes them: bare for this step, and `X'` for the next."""

    def __init__(self, process: Process) -> None:
        self.process = process
        streams = process.streams.values()
        self.states = [stream.name for stream in streams if _is_state(stream)]
        self.actions = process.actions
        self.signals = [stream.name for stream in streams if stream.role == "observed"]
        self.statics = {stream.name for stream in streams if stream.role == "static"}
        self.results = [name if name in self.statics else moved(name, 1) for name in self.states]
        self._rules: dict[str, Variable] = {}
        for stream in streams:
            self._check(stream)
        if not self.actions:
            raise Error("this model has no action", hint="declare one, as in `action Do: wait, go`")

    def rules(self, names: Iterable[str], span: Span | None = None) -> list[Variable]:
        """The rules that give these variables from the state and the action, parents first."""
        given = {*self.states, *self.actions}

        def parents_of(name: str) -> Sequence[str]:
            return () if name in given else self._rule(name, span).parents

        rules = [self._rules[name] for name in ancestors(names, parents_of) if name not in given]
        for rule in rules:
            is_next = isinstance(rule.name, At) and base_of(rule.name) not in self.states
            if is_next and _is_random(rule) and any(other.name == base_of(rule.name) for other in rules):
                name = base_of(rule.name)
                hint = f"define it as `{name}'`, which makes it part of the state"
                raise Error(f"both `{name}` and `{name}'` are used, so one draw would span two steps", rule.span, hint)
        return rules

    def start_rules(self, is_hidden: bool, used: Sequence[Variable]) -> list[Variable]:
        """The rules of the first step, or none if the state has no start. `used` are the rules of a step."""
        process = self.process
        started = [name for name in self.states if process.streams[name].starts and name not in process.unstarted]
        if missing := [name for name in self.states if name not in started] if started else ():
            if set(started) <= self.statics and not is_hidden:
                return []
            hint = f"give it one, as in `{At(missing[0], process.first)} := …`"
            raise Error(
                f"`{missing[0]}` is part of the state, and has no start", process.streams[missing[0]].span, hint
            )
        needed = ancestors(started, lambda name: getattr(process.rule_at(name, process.first), "parents", ()))
        if acted := [name for name in needed if name in self.actions]:
            raise Error(f"the start cannot depend on the action `{acted[0]}`", process.streams[started[0]].span)
        for rule in (
            rule for rule in used if rule.name in needed and not isinstance(rule.name, At) and _is_random(rule)
        ):
            hint = f"give the start a draw of its own, or write `static {rule.name}`"
            raise Error(
                f"`{rule.name}` decides both the start and a step, so one draw would serve twice", rule.span, hint
            )
        if is_hidden and started and process.first:
            hint = f"write `{At(started[0], 0)}`; the first observation, at step 1, follows the first action"
            raise Error("a `pomdp` starts at step 0", process.streams[started[0]].span, hint)
        return process.in_order(needed, process.first)

    def inlined(self, term: Value, allowed: Sequence[str], what: str) -> Value:
        """The term over only the allowed variables, with each function of those written out."""

        def replace(ref: Ref) -> Value:
            if ref.name in allowed:
                return ref
            stream = self.process.streams[base_of(ref.name)]
            rule = stream.rule and stream.rule.rule
            if isinstance(ref.name, At) or _is_state(stream) or not isinstance(rule, Formula) or rule.is_random:
                hint = "write the variable with no step" if isinstance(ref.name, At) else None
                raise Error(f"{what}, and `{ref.name}` is not decided by that", getattr(term, "span", None), hint)
            return substituted(rule.term, replace)

        return substituted(term, replace) if mentioned([term]) else term

    def _rule(self, name: str, span: Span | None) -> Variable:
        if name not in self._rules:
            stream, step = self.process.streams[base_of(name)], getattr(name, "step", 0)
            if step not in (0, 1) or (isinstance(name, At) and not name.is_relative):
                raise Error(f"a step of this model has only `{stream.name}` and `{stream.name}'`, not `{name}`", span)
            if stream.role == "action":
                raise Error(f"this depends on `{name}`, an action that is not yet chosen", span or stream.span)
            assert stream.rule is not None
            if stream.role == "observed" and not step:
                hint = (
                    f"write `{name}'` for what this step shows; to remember it, define a state variable from `{name}'`"
                )
                raise Error(f"`{name}` is observed, and not part of the state", span or stream.span, hint)
            self._rules[name] = renamed(stream.rule, name, lambda x: x if x in self.statics else moved(x, step))
        return self._rules[name]

    def _check(self, stream: Stream) -> None:
        name = stream.name
        if stream.domain.is_real:
            raise Unsupported(f"`{name}` is continuous, and here each variable needs a list of values", stream.span)
        if any(rule.rule is None for rule in stream.rules):
            raise Error(f"a table of `{name}` is `?`", stream.span, "write its numbers in")
        if stream.role == "observed" and (acts := [x for x in stream.parents if x in self.actions and not lag_of(x)]):
            hint = (
                f"write its rule for `{name}'`, with a prime on the new state too, as in `P({name}' | {acts[0]}, X')`"
            )
            raise Error(
                f"`{name}` is seen after the action `{acts[0]}`, so it belongs to the next step",
                stream.rules[-1].span,
                hint,
            )
        if far := [parent for parent in stream.parents if lag_of(parent) > 1]:
            hint = f"keep the earlier value in the state, as in `Before' := {base_of(far[0])}`"
            raise Unsupported(f"`{name}` looks back more than one step", stream.span, hint)
        if stream.starts and (not _is_state(stream) or list(stream.starts) != [self.process.first]):
            hint = f"only the state has a start, at step {self.process.first}; a next step, `{name}'`, makes it state"
            raise Error(f"`{name}` cannot have a rule for a single step", stream.span, hint)


def _is_state(stream: Stream) -> bool:
    return stream.role not in ("observed", "action") and (stream.is_next or any(map(lag_of, stream.parents)))


def _is_random(rule: Variable) -> bool:
    return not isinstance(rule.rule, Formula) or rule.rule.is_random
