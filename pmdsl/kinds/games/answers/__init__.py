"""The answers to the queries of a game."""
