"""A user's project: its settings, its files, its repository and its universe."""
