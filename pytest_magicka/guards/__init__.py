"""Guards around users' runtimes: a record of the active call, timeouts and the time budget."""
