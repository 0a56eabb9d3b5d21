"""The guided search of long plays. docs/explanation/search.md describes its parts."""
