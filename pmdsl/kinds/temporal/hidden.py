"""The hidden Markov model as users meet it: a chain with readings, which can also tag."""

from __future__ import annotations

from typing import Any, Self

from pmdsl.core.answer import Answer
from pmdsl.core.context import Context
from pmdsl.core.errors import Error
from pmdsl.core.operations import as_truth
from pmdsl.core.series import Series
from pmdsl.core.shapes import Record, Step
from pmdsl.core.terms import Op, Ref
from pmdsl.evaluation.model import data_from_python
from pmdsl.evaluation.query import Data, maker, query
from pmdsl.kinds.temporal.asking import Asking
from pmdsl.kinds.temporal.derivation import Told
from pmdsl.kinds.temporal.queries import MarkovChain
from pmdsl.kinds.temporal.sequences import Sorter
from pmdsl.variables.timed.model import Process


class HMM(MarkovChain):
    """A model over time with readings, and perhaps actions. It has the queries of `MarkovChain`, and tags."""

    kind = "hmm"

    @query("a list", uses_evidence=False)
    def tag(self, sentence: Data) -> Answer:
        """The most probable hidden value for each word of a text, which is split at spaces, or of a list."""
        words = sentence.split() if isinstance(sentence, str) else data_from_python(sentence)
        if not isinstance(words, list | tuple | Series) or not len(words):
            raise Error("`tag` takes a text with words in it, or a list of them")
        state, reading = self._tagging()
        given = self._given([Op("=", (Ref(reading), Series.of(words)))])
        answer = Asking(given, "auto", {}, self.context, self._compiled).path([state], len(words))
        answer.result, answer.backend = answer.result.at(0), None
        return answer

    @query("a record of `accuracy`, `correct` and `words`", uses_evidence=False)
    def score(self, tagged: Data) -> Answer:
        """How many words of some tagged sentences `tag` gets right."""
        from pmdsl.kinds.temporal.tagger import score

        self._given(())
        correct, words = score(self.process, *self._tagging(), tagged, self.context)
        told = [Step("Find the most probable tags of each sentence, and count those that agree with the given ones.")]
        facts = Record.of({"accuracy": correct / words, "correct": correct, "words": words})
        return Answer(facts, derivation=Told(self.process, told))

    @maker("a new model")
    def learn_hmm(self, tagged: Data, *, unknown: bool = True) -> HMM:
        """A tagger of `Tag` and `Word`, from tagged sentences. With `unknown: false` it knows only the words seen."""
        from pmdsl.kinds.temporal.tagger import learn

        return HMM(learn(tagged, as_truth(unknown), self.context), self.context)

    @classmethod
    def blank(cls, context: Context) -> Self:
        return cls(Process("hmm", (), 1), context)

    @classmethod
    def from_arrays(
        cls,
        start: Any,
        transition: Any,
        emission: Any = None,
        *,
        means: Any = None,
        sds: Any = None,
        rates: Any = None,
        context: Context | None = None,
    ) -> Self:
        """`State` and `Obs`, valued from 0, with the start at step 1. Row i of each matrix is for state i.

        In place of `emission`, give `means` and `sds` for Gaussian readings, or `rates` for Poisson counts.
        """
        from pmdsl.kinds.temporal import arrays

        state, context = arrays.state_stream("State", None, start, transition), context or Context()
        match [part is not None for part in (emission, means, sds, rates)]:
            case [True, False, False, False]:
                reading = arrays.table_stream("Obs", None, state, emission)
            case [False, True, True, False]:
                reading = arrays.family_stream("Obs", state, "normal", context, means=means, sds=sds)
            case [False, False, False, True]:
                reading = arrays.family_stream("Obs", state, "poisson", context, rates=rates)
            case _:
                raise Error("give `emission`, or `means` with `sds`, or `rates`")
        return cls(Process("HMM", [state, reading], 1), context)

    def _tagging(self) -> tuple[str, str]:
        if len(self.process.persistent) != 1:
            raise Error("tagging needs a model with one variable that carries over", hint="ask `viterbi`")
        return self.process.persistent[0], Sorter(self.process).reading()
