"""Whole universes that a model wrote and labelled, with no sight of the gates."""
