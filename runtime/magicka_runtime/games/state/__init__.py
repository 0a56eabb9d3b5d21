"""Inspect, compare and copy an arbitrary graph of objects."""
