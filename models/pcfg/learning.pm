# From trees, a grammar is learned by counting. From plain sentences, inside-outside has to guess the trees.
let trees = [
  "(S (NP (N cats)) (VP (V chase) (NP (N mice))))",
  "(S (NP (N dogs)) (VP (V chase) (NP (NP (N cats)) (PP (P with) (NP (N bells))))))",
  "(S (NP (N mice)) (VP (VP (V sleep)) (PP (P in) (NP (N holes)))))"
]

let Counted = learn_pcfg(trees, unknown: false)
assert Counted.P("cats sleep") = (7/8 * 2/7) * (1/4 * 1/3)
assert Counted.P("owls sleep") = 0

# By default, an unseen word counts as the rare words that it looks like.
assert learn_pcfg(trees).parse("owls chase voles").tree = "(S (NP (N owls)) (VP (V chase) (NP (N voles))))"

pcfg Sums {
  E -> E "+" T | T
  T -> T "*" "n" | "n"
}

# These sentences have one tree each, so the first step lands on their counts.
let Fitted = Sums.fit(["n", "n + n", "n * n + n", "n"])
assert Fitted.training().converged
assert Fitted.P("n") = 4/6 * 6/7
