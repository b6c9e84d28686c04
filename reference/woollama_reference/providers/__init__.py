"""Adapters from real backends to the neutral model interface."""
