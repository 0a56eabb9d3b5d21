"""Adapters that implement the `Runtime` protocol."""
