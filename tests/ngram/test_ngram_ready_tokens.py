"""A model that was given its tokens ready cut reads a query's text the same way."""

import pytest

import pmdsl

SENTENCES = [["the", "dog", "."], ["the", "well-fed", "cat", ",", "sat", "."]]


@pytest.mark.parametrize("is_saved", [False, True])
def test_known_punctuation_is_kept(is_saved):
    model = pmdsl.ngram(SENTENCES, order=2, using="laplace", k=0)
    model = pmdsl.loads(model.source()) if is_saved else model
    assert model.P("sat", given=",").value == model.P(["sat"], given=[","]).value == 1
    assert model.query('P(["sat"] | [","])').value == 1
    assert model.P("The dog. The well-fed cat, sat.").value == pytest.approx(0.25)


def test_lines_as_tokens_lose_their_ends():
    assert pmdsl.ngram(["cat\n", "dog\n"], order=1, split="none", using="laplace", k=0).P("cat").value == 0.5
