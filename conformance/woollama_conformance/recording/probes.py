"""Defines the requests that make a provider send each kind of reply."""

from typing import Any

from . import Dialect

COUNT_TO = {
    "type": "function",
    "function": {
        "name": "count_to",
        "description": "Count from 1 to n.",
        "parameters": {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]},
    },
}


def user(text: str) -> list[dict[str, str]]:
    return [{"role": "user", "content": text}]


def probes(dialect: Dialect, model: str) -> dict[str, dict[str, Any]]:
    native = dialect == "ollama"
    usage = {} if native else {"stream_options": {"include_usage": True}}
    limit = {"options": {"num_predict": 3}} if native else {"max_tokens": 3}
    both_ways: dict[str, dict[str, Any]] = {
        "text": {"messages": user('Repeat this and nothing else: café "日本" 🙂')},
        "length": {"messages": user("Tell a long story."), **limit},
        "call": {"messages": user("Count to 7."), "tools": [COUNT_TO]},
        "two-calls": {"messages": user("Count to 2, and also count to 5."), "tools": [COUNT_TO]},
        "unknown-model": {"messages": user("Hello."), "model": "no-such-model"},
    }
    return {
        f"{name}-{way}": {"model": model, **fields, **manner}
        for name, fields in both_ways.items()
        for way, manner in (("streamed", {"stream": True, **usage}), ("whole", {"stream": False}))
    }
