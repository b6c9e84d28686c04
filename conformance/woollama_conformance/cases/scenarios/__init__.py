"""Disagreements that `diff` found. A file dropped in here is a case."""
