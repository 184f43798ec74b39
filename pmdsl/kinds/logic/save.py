"""The statements of a theory."""

from __future__ import annotations

from collections.abc import Container, Sequence

from pmdsl.core.labels import label_of
from pmdsl.core.source import NOWHERE
from pmdsl.engines.logic import formulas
from pmdsl.engines.logic.ground import needs_declaring
from pmdsl.engines.logic.spelling import Spelling
from pmdsl.engines.logic.terms import subterms
from pmdsl.engines.logic.vocabulary import is_built_in, is_variable_name
from pmdsl.kinds.logic.model import Sentence, Theory
from pmdsl.syntax import printer, spell, tree


def syntax_of(sentence: Sentence, theory: Theory, spelling: Spelling | None = None) -> tree.Node:
    if sentence.term is None:
        return (spelling or Spelling(theory.symbols, theory.labels)).formula(sentence.formula)
    return spell.Speller(theory.domains).value(sentence.term)


def text_of(sentence: Sentence, theory: Theory) -> str:
    return printer.expression(syntax_of(sentence, theory))


def _unused(name: str, taken: Container[str]) -> str:
    return _unused(f"{name}_", taken) if name in taken else name


def _faithful_spelling(theory: Theory) -> Spelling:
    """Another format's names get a `_` where `.pm` would read them as a built-in, a number or a bound name."""
    spelling = Spelling(theory.symbols, theory.labels)
    spelling.variable = lambda name: _unused(name, theory.symbols)
    spelling.renamed = {
        name: _unused(name, theory.symbols)
        for name in theory.symbols
        if name not in theory.labels and (is_built_in(name, bool(theory.labels)) or type(label_of(name)) is int)
    }
    return spelling


def statements(theory: Theory, only: Sequence[str]) -> list[tree.Statement]:
    speller = spell.Speller(theory.domains)
    written: list[tree.Statement] = [
        tree.Declaration(NOWHERE, "var", [speller.variable(name)], speller.domain(domain))
        for name, domain in theory.domains.items()
        if not only or name in only
    ]
    if only:
        return written
    constants = [name for name, use in theory.symbols.items() if not use.arity and not use.is_predicate]
    if declared := [spell.word(name) for name in constants if needs_declaring(name)]:
        written.append(tree.Declaration(NOWHERE, "const", declared, None))
    mentioned = dict.fromkeys(formulas.atoms_in(sentence.formula for sentence in theory.sentences))
    named = {part[0] for atom in mentioned for part in subterms(atom) if type(part) is tuple} if theory.labels else ()
    # A type's labels are names of their own, so one that reads as a variable is left out.
    if labels := [
        speller.value(label_of(x)) for x in sorted(theory.labels.difference(named)) if not is_variable_name(x)
    ]:
        name = _unused("Things", {*theory.symbols, *theory.domains, *theory.labels})
        written.append(tree.Declaration(NOWHERE, "type", [spell.word(name)], labels))
    # A symbol that no sentence constrains still doubles the count.
    unused = [("atom", atom) for atom in theory.declared if atom not in mentioned]
    sentences = [*theory.sentences, *(Sentence(("or", atom, ("not", atom))) for atom in unused)]
    if {sentence.role for sentence in sentences} & {"goal", "negated goal"} == {"negated goal"}:
        sentences.append(Sentence(False, "goal"))
    spelling = _faithful_spelling(theory)
    for sentence in sentences:
        if sentence.role == "goal":
            written.append(tree.Directive(NOWHERE, "goal", [syntax_of(sentence, theory, spelling)]))
        elif sentence.role != "domain":
            written.append(tree.ExpressionStatement(NOWHERE, syntax_of(sentence, theory, spelling)))
    return written
