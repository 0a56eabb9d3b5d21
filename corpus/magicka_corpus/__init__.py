"""The replay cases of the bundled universe, as data."""
