"""Decides from the results of the cases whether the router conforms."""
