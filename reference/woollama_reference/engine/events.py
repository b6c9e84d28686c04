"""The run events now live in `lm`. This module goes once nothing imports it."""

from ..lm import Answer, Done, RunEvent, ToolFinished, ToolStarted, answer_of, collect

__all__ = ["Answer", "Done", "RunEvent", "ToolFinished", "ToolStarted", "answer_of", "collect"]
