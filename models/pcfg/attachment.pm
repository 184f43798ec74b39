# Who has the telescope? A prepositional phrase can attach to the verb or to the noun.
let to_verb = 0.3

pcfg English {
  S   -> NP VP
  VP  -> V NP [1 - to_verb] | VP PP [to_verb]
  NP  -> Det N [0.6] | "she" [0.2] | NP PP [0.2]
  PP  -> P NP
  Det -> "the" | "a"
  N   -> "man" | "telescope" | "hill" | "beard"
  V   -> "saw"
  P   -> "with" | "on"
}

let sentence = "she saw the man with a telescope"
assert count(sentence) = 2
assert P(sentence) = sum(reading.P for reading in parses(sentence, 2))

# The two trees differ in one rule, so the words have no say: the beard goes with the seeing too.
assert parses(sentence, 2)[1].P / parses(sentence, 2)[2].P = to_verb / 0.2
assert parse("she saw the man with a beard").tree =
  "(S (NP she) (VP (VP (V saw) (NP (Det the) (N man))) (PP (P with) (NP (Det a) (N beard)))))"
assert English.with(to_verb: 0.1).parse(sentence).tree != parse(sentence).tree

# With more phrases, the readings grow as the Catalan numbers.
assert count("she saw the man on the hill with a telescope") = 5
assert count("she saw the man with a beard on the hill with a telescope") = 14

assert next("she saw the man")["</s>"] = P("she saw the man") / prefix("she saw the man")
