"""Markov decision processes, fully and partly observed."""
