"""Measurements and checks on the records that runtimes return."""
