"""Describe one case step by step, and locate the causes of its values and failures."""
