"""Searches for failing cases: plays, edge cases, invariants, objectives and relations."""
