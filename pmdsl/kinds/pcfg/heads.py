"""Which child is a phrase's head, for the Penn Treebank's labels and the usual ones of textbooks."""

from __future__ import annotations

from collections.abc import Sequence

_NOUNS = "NN NNS NNP NNPS NX NML N Noun Name PRP"
_VERBS = "MD VBD VBZ VBP VB VBN VBG V Verb"
# Whether to look from the right, and the groups of labels to look for, in turn.
_PREFERRED = {
    phrase: (from_right, [frozenset(group.split()) for group in groups])
    for phrases, from_right, *groups in (
        ("NP NML NX NAC WHNP Nominal", True, _NOUNS),
        ("VP SQ", False, f"TO {_VERBS}", "VP"),
        ("S SINV SBARQ", False, "VP SQ", _VERBS, "S SBAR", "ADJP"),
        ("PP WHPP", False, "IN TO P Prep VBG VBN RP", "PP"),
        ("SBAR", False, "IN WHNP WHADVP WHPP DT", "S SQ SBAR"),
        ("ADJP WHADJP", True, "JJ JJR JJS Adj VBN VBG", "ADJP"),
        ("ADVP WHADVP", True, "RB RBR RBS WRB Adv", "ADVP"),
        ("QP", True, "CD"),
    )
    for phrase in str(phrases).split()
}


def head_of(label: str, children: Sequence[str]) -> int:
    """Failing those, it is the first child with the phrase's own label, or else the first that is not punctuation."""
    from_right, groups = _PREFERRED.get(label, (False, []))
    places = range(len(children))
    found = [x for group in groups for x in places[:: -1 if from_right else 1] if children[x] in group]
    found += [x for x in places if children[x] == label] + [x for x in places if children[x][:1].isalpha()]
    return found[0] if found else 0
