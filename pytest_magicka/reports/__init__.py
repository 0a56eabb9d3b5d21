"""The JSON documents of a run, and their markdown, terminal and HTML renderings."""

DEFAULT_REPORT_DIRECTORY = "magicka-reports"
