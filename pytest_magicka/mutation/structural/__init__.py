"""Mutants of the universe, derived from its schema. Only statistical gates can kill them."""
