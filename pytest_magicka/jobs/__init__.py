"""The work that a sandbox does. Each job is a frozen class with a typed result."""
