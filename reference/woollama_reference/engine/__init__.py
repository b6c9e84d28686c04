"""The one loop that every translated request runs through, with or without a recipe."""

from .engine import RECIPE_PREFIX, Engine

__all__ = ["RECIPE_PREFIX", "Engine"]
