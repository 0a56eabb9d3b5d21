"""Mutants: universes and runtimes with injected defects, which the gates must detect."""
