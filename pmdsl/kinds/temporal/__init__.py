"""Markov chains, hidden Markov models and dynamic networks."""
