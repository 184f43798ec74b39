"""POMDPs as arrays: belief updates, and solvers that give vectors over the states."""
