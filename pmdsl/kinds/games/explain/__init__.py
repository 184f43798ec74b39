"""The steps behind the answers about a game."""
