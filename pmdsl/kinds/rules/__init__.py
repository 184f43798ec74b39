"""Probabilistic rules: logic programs whose facts and rules hold by chance."""
