"""MDPs as arrays: solvers with sound bounds, and agents that learn from experience."""
