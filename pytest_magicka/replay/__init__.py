"""The replay corpus: stored cases, their expected hashes, and promoted failures."""
