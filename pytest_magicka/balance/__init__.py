"""Search for the best spell in each of many states, to measure a universe's balance."""
