"""How often the checks for leaks raise a false alarm, and what they find, on real tables."""
