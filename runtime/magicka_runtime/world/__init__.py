"""The world model: what a universe declares, and the inputs and outputs of a runtime."""
