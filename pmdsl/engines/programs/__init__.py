"""Linear programs and complementarity problems: pivoting in floats, confirmed in fractions."""
