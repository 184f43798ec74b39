"""Variables over time: what `markov`, `hmm` and the kinds with actions share."""
