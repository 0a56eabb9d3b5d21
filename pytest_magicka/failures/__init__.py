"""Failing cases: their properties, their stored form and their reduction."""
