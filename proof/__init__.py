"""Measures the suite itself: whether wrong routers fail it, and right ones pass."""
