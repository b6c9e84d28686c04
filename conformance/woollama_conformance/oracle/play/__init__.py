"""Plays scenarios on a running router, and records what each action did."""
