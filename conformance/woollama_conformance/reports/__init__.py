"""A report, shown for people and for CI."""
