"""Games whose state is a graph of Python objects and is reached by play."""
