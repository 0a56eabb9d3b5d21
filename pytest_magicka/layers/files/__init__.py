"""Loadout files: YAML, JSON or TOML, with one schema."""

from pytest_magicka.layers.files.entries import Entry, Outcome, file_entries
from pytest_magicka.layers.files.loadout_file import Build, LoadoutFile, load_file
from pytest_magicka.layers.files.templates import Templates

__all__ = ["Build", "Entry", "LoadoutFile", "Outcome", "Templates", "file_entries", "load_file"]
