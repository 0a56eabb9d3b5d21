"""Is there a reason to choose, and to think? These gates exist wherever there is an objective."""
