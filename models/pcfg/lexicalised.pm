# Each phrase carries its head word, so a rule can know that one sees with a telescope, and a man has a beard.
type Noun: man, telescope, beard

let seen = {man: 0.6, telescope: 0.2, beard: 0.2}
let seen_with = {man: 0.09, telescope: 0.9, beard: 0.01}
let has = {
  man:       {man: 0.1, telescope: 0.1, beard: 0.8},
  telescope: {man: 0.4, telescope: 0.5, beard: 0.1},
  beard:     {man: 0.3, telescope: 0.3, beard: 0.4}
}

pcfg Heads {
  S -> "she" VP(saw)
  for n in Noun {
    VP(saw) -> "saw" NP(n) [0.7 * seen[n]] | VP(saw) PP(n) [0.3 * seen_with[n]]
    PP(n)   -> "with" NP(n)
    NP(n)   -> "a" n [0.8]
    for m in Noun { NP(n) -> NP(n) PP(m) [0.2 * has[n][m]] }
  }
}

assert parse("she saw a man with a telescope").tree =
  "(S she (VP(saw) (VP(saw) saw (NP(man) a man)) (PP(telescope) with (NP(telescope) a telescope))))"
assert parse("she saw a man with a beard").tree =
  "(S she (VP(saw) saw (NP(man) (NP(man) a man) (PP(beard) with (NP(beard) a beard)))))"
assert next("she saw a man with a").telescope > next("she saw a man with a").man
