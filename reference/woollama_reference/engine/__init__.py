"""The one loop that every model request runs through."""

from .engine import RECIPE_PREFIX, Engine

__all__ = ["RECIPE_PREFIX", "Engine"]
