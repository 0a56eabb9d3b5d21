"""One run in three steps: plan its jobs, execute them, and merge their results."""
