"""Lower the statements of a model over time to its streams."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress

from pmdsl.core.errors import Error, TimedOut, UnknownName
from pmdsl.core.labels import BOOLEAN, REAL, At, Domain, base_of
from pmdsl.evaluation.scope import Pending, Scope, Skipped, Vocabulary
from pmdsl.syntax import tree
from pmdsl.variables import rows
from pmdsl.variables.collect import Draft
from pmdsl.variables.lower import Lowering
from pmdsl.variables.model import Variable, renamed
from pmdsl.variables.timed.collect import TimedCollector
from pmdsl.variables.timed.model import Process, Stream, evenly, lag_of, lagged, persisting
from pmdsl.variables.timed.vocabulary import ByStream, TimedVocabulary

# Undeclared variables' values are found by following their rules this often, up to this many pairs of values.
_MOST_ROUNDS, _MOST_VALUES = 120, 400


def lower(block: tree.Model, scope: Scope, collector: TimedCollector) -> tuple[Process, Scope]:
    """After errors, the process serves only to check names."""
    constants, evaluator = Scope(parent=scope), collector.evaluator
    with evaluator.inside(Vocabulary({})):
        collector.run(block.body, constants)
    lowering = TimedLowering(collector)
    with evaluator.inside(lowering.vocabulary):
        return lowering.process(block), constants


class TimedLowering(Lowering):
    """`drafts` are by their names as written, such as `X[0]` and `X'`, and `domains` are by stream."""

    collector: TimedCollector
    is_partial = True

    def __init__(self, collector: TimedCollector) -> None:
        super().__init__(collector)
        self.failures = self.findings.failures
        self.spans = {base_of(name): draft.span for name, draft in reversed(self.drafts.items())}
        self.declared = {name: draft.declared for name, draft in self.drafts.items() if draft.declared}
        self.domains = ByStream(dict.fromkeys(map(base_of, self.drafts)))
        self.drafts = {name: draft for name, draft in self.drafts.items() if draft.rule}
        self.rules: ByStream[list[str]] = ByStream({name: [] for name in self.domains})
        for name in self.drafts:
            self.rules[name].append(name)
        starts = [name.step for name in self.drafts if isinstance(name, At) and not name.is_relative]
        self.first = min(starts, default=0 if collector.grid else 1)
        self.given = self._grid_streams()
        for name in self.domains:
            is_table = any(not isinstance(self.drafts[own].rule, tree.Definition) for own in self.rules[name])
            is_formula = any(isinstance(self.drafts[own].rule, tree.Definition) for own in self.rules[name])
            is_lost = name.partition("[")[0] in collector.undeclarable
            self.domains[name] = self.declared.get(
                name, BOOLEAN if is_table and not is_formula and not is_lost else None
            )
            for own in self.rules[name]:
                self.drafts[own].declared = self.declared.get(name)
                if is_lost and name not in self.declared:
                    self.done[own] = None
        statics = {name for name, (role, _) in collector.roles.items() if role == "static"}
        self.vocabulary = TimedVocabulary(self.domains, statics, collector.grid)

    def process(self, block: tree.Model) -> Process:
        self._infer_domains()
        for _, statement, _ in self.collector.weights:
            self.findings.add(Error("`weight` belongs in a `bayes` model", statement.span))
        self.collector.weights = []
        for name, (role, span) in self.collector.roles.items():
            if name not in self.domains:
                self.findings.add(UnknownName(f"`{name}` is declared `{role}` but never defined", span))
        self.run()
        streams = []
        for name, domain in self.domains.items():
            if domain:
                streams.append(Stream(name, domain, None, {}, self.collector.roles.get(name, [""])[0]))
                with self.findings.at(self.spans[name]):
                    streams[-1] = self._stream(name, domain)
        process = Process(block.name.text, streams, self.first, grid=self.collector.grid)
        if self.findings.failures == self.failures and not self.findings.errors:
            with self.findings.at(block.name.span):
                process = self._started(process)
                process.check()
        return process

    def attempt(self, name: str) -> Sequence[str]:
        waiting = super().attempt(name)
        if any(base_of(other) == base_of(name) for other in waiting):
            stream = base_of(name)
            hint = f"give it a start, as in `{stream}[0] ~ …`, or declare `var {stream}: …`"
            self.findings.add(Error(f"nothing says which values `{stream}` has", self.drafts[name].span, hint))
            self.done[name] = None
            return ()
        if waiting and not all(self.rules[other] for other in waiting):
            self.done[name] = None
        return [self.rules[other][0] for other in waiting if self.rules[other]]

    def _grid_streams(self) -> dict[str, Stream]:
        grid, slip = self.collector.grid, self.collector.slip
        if grid is None:
            if slip and not self.findings.errors:
                self.findings.add(Error("`slip` needs a grid", slip[1]))
            return {}
        grid.slip = slip[0] if slip else 0
        given = {stream.name: stream for stream in grid.streams(self.first)}
        for name, stream in given.items():
            if name in self.declared or (name != "Move" and not all(map(_is_start, self.rules.get(name, ())))):
                self.findings.add(Error(f"the grid defines `{name}` already", self.spans[name], "choose another name"))
            self.declared[name], self.spans[name] = stream.domain, grid.span
            self.rules.setdefault(name, [])
        self.domains = ByStream(dict.fromkeys([*given, *self.domains]))
        return given

    def _infer_domains(self) -> None:
        """Give one domain to each undeclared stream that has several rules, following them until it stops growing."""
        undecided = [name for name, domain in self.domains.items() if domain is None and self.rules[name]]
        shared = [name for name in undecided if len(self.rules[name]) > 1]
        formulas = [
            own for name in undecided for own in self.rules[name] if isinstance(self.drafts[own].rule, tree.Definition)
        ]
        grown = list(shared)
        for _ in range(_MOST_ROUNDS):
            sizes = sorted(getattr(self.domains[name], "size", 1) for name in shared if name in grown)
            if not grown or math.prod(sizes[-2:]) > _MOST_VALUES:
                break
            grown = [base_of(own) for own in formulas if own not in self.done and self._widens(own, self.drafts[own])]
            # Where no formula can give the values, a table's variable is a Boolean.
            for name in shared if not grown else ():
                if self.domains[name] is None and not set(formulas).issuperset(self.rules[name]):
                    self.domains[name] = BOOLEAN
                    grown.append(name)
        for name in undecided:
            if name in shared and name in grown and not self.findings.errors:
                hint = f"declare them, as in `var {name}: 0..100`, or as `var {name}: real`"
                self.findings.add(Error(f"the values of `{name}` go on growing", self.spans[name], hint))
            if name not in shared or name in grown:
                self.domains[name] = None
            for own in self.rules[name] if name in shared else ():
                if name in grown:
                    self.done[own] = None
                elif isinstance(self.drafts[own].rule, tree.Definition) or self.domains[name] is REAL:
                    self.drafts[own].declared = self.domains[name]

    def _widens(self, name: str, draft: Draft) -> bool:
        before = self.domains[name]
        try:
            variable = self.variable(name, draft)
        except TimedOut:
            raise
        except (Error, Pending, Skipped):
            # It may work once other domains have grown. If not, the last pass reports it.
            return False
        finally:
            self.domains[name] = before
        assert variable is not None
        if before is REAL or (before and variable.domain.size and {*variable.domain.texts} <= {*before.texts}):
            return False
        with suppress(Error):
            is_plain = before is None or variable.domain.is_real
            labels = [*getattr(before, "labels", ()), *variable.domain.labels]
            self.domains[name] = variable.domain if is_plain else rows.domain_of(labels, name)
        return self.domains[name] is not before

    def _stream(self, name: str, domain: Domain) -> Stream:
        role = self.collector.roles.get(name, [""])[0]
        stream = self.given.get(name) or Stream(name, domain, None, {}, role, name in self.declared, self.spans[name])
        if role == "action" and self.rules[name]:
            raise Error(f"`{name}` is an action, so it has no rule", self.drafts[self.rules[name][0]].span)
        if not self.rules[name] and stream.role != "action" and name not in self.given:
            hint = f"give it a table, as in `P({name} | …) {{ … }}`, or a distribution, as in `{name} ~ uniform`"
            raise UnknownName(f"`{name}` is declared but never defined", hint=hint)
        general = [own for own in self.rules[name] if not _is_start(own)]
        if len(general) > 1:
            message = f"`{name}` already has a rule for every step, on line {self.drafts[general[0]].span.line}"
            hint = f"a start names its step, as in `{name}[0]` or `{name}[1]`"
            raise Error(message, self.drafts[general[1]].span, hint)
        rules = {own: self._in_the_present(own) for own in self.rules[name]}
        if role == "static":
            return stream._replace(rule=persisting(name, domain), starts={self.first: rules[name]})
        if starts := {own.step: rule for own, rule in rules.items() if isinstance(own, At) and not own.is_relative}:
            stream = stream._replace(starts=dict(sorted(starts.items())))
        if general:
            stream = stream._replace(rule=rules[general[0]], role=role, is_next=getattr(general[0], "step", 0) > 0)
        if stream.rule is None and stream.starts:
            hint = f"give it a next step, as in `{name}' ~ …`; or write `static {name}`; or declare `var {name}[1], …`"
            raise Error(f"`{name}` has a start, but no rule for the steps after it", hint=hint)
        return stream

    def _in_the_present(self, name: str) -> Variable:
        if (variable := self.done.get(name)) is None:
            raise Skipped
        statics, now = self.vocabulary.statics, getattr(name, "step", 0)

        def parent(other: str) -> str:
            if other in statics:
                return other
            if name in statics:
                raise Error(f"`{name}` is static, so it cannot depend on `{other}`, which changes", variable.span)
            if _is_start(other) and not _is_start(name):
                hint = f"to keep a value for all time, write `static {base_of(other)}`"
                raise Error(f"a rule for every step cannot name one step, as `{other}` does", variable.span, hint)
            lag = (now if _is_start(other) == _is_start(name) else 0) - getattr(other, "step", 0)
            if lag < 0:
                hint = "give the left side the later step too, as in `P(Y' | X')`"
                raise Error(f"`{name}` cannot depend on `{other}`, which comes later", variable.span, hint)
            return lagged(base_of(other), lag)

        rule = renamed(variable, base_of(name), parent)
        if len(set(rule.parents)) < len(rule.parents):
            raise Error("this names one parent in two ways", variable.span)
        return rule

    def _started(self, process: Process) -> Process:
        """The process, with stand-ins for its starts if it has none at all."""
        streams = process.streams
        if self.first > 1:
            name = next(name for name, stream in streams.items() if self.first in stream.starts)
            raise Error(f"a model starts at step 0 or 1, and this starts at {self.first}", self.spans[name])
        bare = [name for name in process.persistent if not any(streams[x].starts for x in _loop_of(process, name))]
        is_started = any(stream.starts and stream.role != "static" for stream in streams.values())
        if bare and (is_started or any(streams[name].domain.is_real for name in bare)):
            hint = f"give it one, as in `{At(bare[0], self.first)} ~ …`"
            raise Error(f"`{bare[0]}` depends on its own past, and has no start", self.spans[bare[0]], hint)
        stand_ins = []
        for name in bare:
            steps = range(self.first, self.first + max(map(lag_of, streams[name].parents)))
            stand_ins.append(streams[name]._replace(starts=dict.fromkeys(steps, evenly(name, streams[name].domain))))
        merged = streams | {stream.name: stream for stream in stand_ins}
        return Process(process.name, merged.values(), self.first, [x.name for x in stand_ins if x.starts], process.grid)


def _is_start(name: str) -> bool:
    return isinstance(name, At) and not name.is_relative


def _loop_of(process: Process, name: str) -> list[str]:
    return [other for other in process.ancestors([name]) if name in process.ancestors([other])]
