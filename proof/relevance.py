"""Guesses which clauses a bug is about, so that their cases can run first.

A wrong guess costs only time: whether some case fails does not depend on the order of the cases.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable
from functools import cache

from woollama_conformance.contract import CLAUSES
from woollama_conformance.runner import CASES

STEM = 6
"""Words that begin with the same letters, so many of them, count as one."""
AREAS = {
    "claude": "claude-code executors-extras",
    "agents": "agents executors-extras",
    "conversations|past_responses|pages": "conversations conversation-items response-state stores",
    "responses": "responses responses-extras response-state response-tools translation",
    "messages": "messages messages-providers translation",
    "ollama": "ollama ollama-extras",
    "dialects|lm/|chat": "chat translation errors",
    "engine|recipes|patterns|effects": "recipes recipes-extras patterns",
    "downstream|mcp|servers|tools": "tools mcp mcp-extras mcp-relay",
    "devices|pooling|capabilities": "pooling capabilities",
    "fallbacks": "fallbacks",
    "providers|models|relaying|errors": "chat errors routing models embeddings images",
    "config|cli": "config routing hardening",
    "serving|http|children": "lifecycle access hardening",
}
"""The areas that are about the files whose paths match each pattern."""
IN_ITS_AREA = 3
"""How many times more a clause counts if it is in an area of an edited file."""


def _words(text: str) -> set[str]:
    return {word.removesuffix("s")[:STEM] for word in re.findall(r"[a-z0-9]{3,}", text.lower())}


@cache
def _clause_words() -> dict[str, set[str]]:
    """Return the words of each clause and of its cases."""
    words = {id: _words(clause.text) for id, clause in CLAUSES.items()}
    for path in CASES.rglob("test_*.py"):
        for id, case in re.findall(
            r'@clause\("(.+?)"\)(.*?)(?:\n\n\n|\Z)', path.read_text("utf-8"), re.DOTALL
        ):
            words[id] |= _words(case)
    return words


def clauses_by_relevance(text: str, files: Iterable[str]) -> list[str]:
    """Return all clauses, beginning with those of the files' areas that share rare words with the text."""
    wanted, clauses, paths = _words(text), _clause_words(), " ".join(files)
    uses = Counter(word for words in clauses.values() for word in words)
    areas = {area for pattern, names in AREAS.items() if re.search(pattern, paths) for area in names.split()}

    def score(id: str) -> float:
        rarity = sum(math.log(len(clauses) / uses[word]) for word in clauses[id] & wanted)
        return rarity / math.pow(len(clauses[id]), 0.3) * (IN_ITS_AREA if CLAUSES[id].area in areas else 1)

    return sorted(clauses, key=score, reverse=True)
