"""The child process in which runtimes run, so that no crash or hang can lose the reports."""
