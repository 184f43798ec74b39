"""Diagrams of games."""
