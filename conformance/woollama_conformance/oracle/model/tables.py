"""Reads a drawn config as the manual says that a router does."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

from ...target.config import BUILT_IN_CLOUDS
from ..configs import CLOSED, EMBEDDINGS, FAKES, IMAGES, SILENT, VARIABLES, Files
from ..data import Json

_BUILT_IN: dict[str, Json] = {name: {"api_key_env": f"{name.upper()}_API_KEY"} for name in BUILT_IN_CLOUDS}
"""A drawn config always gives these another `base_url`, so they are asked in chat unless it says more."""
_BUILT_IN["openai"] |= {"max_tokens_field": "max_completion_tokens"}
_BUILT_IN["ollama"] = {"dialect": "ollama", "discover": True, "extra_body": {"temperature": 0}}
_REFERENCE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?}")


class Provider:
    """One provider: its table, laid over the built-in one of its name, with the variables expanded."""

    def __init__(self, name: str, files: Files, env: Mapping[str, str]) -> None:
        # The addresses differ from run to run, so each stands for itself.
        env = {**env, **VARIABLES, **{variable: variable for variable in (FAKES, CLOSED, SILENT)}}
        self.name = name
        self.table: Json = _BUILT_IN.get(name, {}) | _expanded(files.providers.get(name, {}), env)
        self.key = env.get(self.table.get("api_key_env", ""), "").strip()
        self.lacks_its_key = bool(self.table.get("api_key_env")) and not self.key
        self.address = self.table.get("base_url", FAKES).partition("/")[0]
        dialect = self.table.get("dialect", "chat")
        self.dialects: list[str] = [dialect] if isinstance(dialect, str) else dialect

    def capabilities_of(self, model: str) -> list[str]:
        return self._matching(model) or self._matching(model.removesuffix(":latest"))

    def _matching(self, model: str) -> list[str]:
        return [
            capability
            for capability, patterns in self.table.get("capabilities", {}).items()
            if any(fnmatchcase(model, pattern.replace("[", "[[]")) for pattern in patterns)
        ]

    def is_for_other_things(self, model: str, path: str) -> bool:
        declared = self.capabilities_of(model)
        return bool(declared) and capability_for(path) not in declared


def capability_for(path: str) -> str:
    return {EMBEDDINGS: "embedding", IMAGES: "image"}.get(path, "chat")


def _expanded(value: Any, env: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {_expanded(key, env): _expanded(member, env) for key, member in value.items()}
    if isinstance(value, list):
        return [_expanded(item, env) for item in value]
    if isinstance(value, str):
        return _REFERENCE.sub(lambda found: env.get(found[1]) or found[2] or "", value)
    return value
