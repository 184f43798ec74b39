"""State spaces: the states of some variables, and the sparse matrix of one step between them."""
