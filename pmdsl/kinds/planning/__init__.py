"""Planning: actions with preconditions and effects, and the plans that reach a goal."""
