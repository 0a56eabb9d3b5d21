"""Project a game's state onto cells, so that the depth gates can measure it."""
