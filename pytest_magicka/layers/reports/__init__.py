"""The report models of the three layers, and their text format."""
