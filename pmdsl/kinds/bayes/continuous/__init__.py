"""Bayes nets that have continuous variables."""
