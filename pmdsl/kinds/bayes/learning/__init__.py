"""Learning a network's numbers and arrows from a table."""
