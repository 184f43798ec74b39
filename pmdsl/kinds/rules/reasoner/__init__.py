"""The neural reasoner: a network that learns to deduce, and a controller that says how long it thinks."""
