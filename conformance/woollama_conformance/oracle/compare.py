"""Finds where two observations differ."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

from .data import Json, without
from .sdk import documented_names
from .traces import TRACE, traces_in

Path: TypeAlias = tuple[str | int, ...]

COMPARED_IF_BOTH_GIVE_IT = {"as a status", "as an event", "if shortened", "quotes", "disk"}
"""These keys are compared only if both observations have them.

A router may choose how it signals a failure midway, whether it shortens a prompt, and how it stores text.
"""
CHOICES = "choices that changed the answer"
"""The key under which a step lists the router's free choices that changed a backend's answer."""


class Difference(NamedTuple):
    path: Path
    ours: Any
    theirs: Any

    @property
    def aspect(self) -> str:
        """Name the place in words that are the same in every scenario."""
        return aspect_of(self.path)


def aspect_of(path: Path) -> str:
    """Turn a path into dotted text, without the indices, names and traces that differ between scenarios."""
    keys = [key for key in path if isinstance(key, str)]
    keys = keys[1:] if keys[0].startswith(("first", "second", "beside")) and keys[1:] else keys
    # The entries of a list of models, patterns or tools are keyed by their names.
    return re.sub(r"(?<=\bdata\.)[^.]*/[^.]*", "*", TRACE.sub("*", ".".join(keys)))


def differences(ours: Any, theirs: Any, path: Path = ()) -> Iterator[Difference]:
    """Walk two JSON values side by side, and yield each place where they differ in a way that matters."""
    if isinstance(ours, dict) and isinstance(theirs, dict):
        if path[-1:] == ("error",) and "reply" in path and "body" not in path:
            ours, theirs = _without_wording(ours, theirs), _without_wording(theirs, ours)
        # If the outcome, dialect or status differs, report only that. Other differences follow from it.
        decisive = [key for key in ("outcome", "dialect", "status") if key in ours and key in theirs]
        parted = [key for key in decisive if ours[key] != theirs[key] and "body" not in path]
        for key in parted[:1] or dict.fromkeys([*ours, *theirs]):
            one, other = ours.get(key), theirs.get(key)
            if key in ours and key in theirs and one is not None and other is not None:
                yield from differences(one, other, (*path, key))
            elif not _may_be_missing(key, other if one is None else one, key in ours and key in theirs, path):
                yield Difference((*path, key), ours.get(key, "(absent)"), theirs.get(key, "(absent)"))
    elif isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
        for number, pair in enumerate(zip(ours, theirs, strict=True)):
            yield from differences(*pair, (*path, number))
    elif ours != theirs or isinstance(ours, bool) != isinstance(theirs, bool):
        yield Difference(path, ours, theirs)


def _without_wording(error: Json, other: Json) -> Json:
    """Drop an error's message, since its wording is free.

    If the message names the field that the other error gives as `param`, this error gets that `param` too.
    """
    words = re.findall(r"[a-z_]+", str(other.get("param") or ""))
    names_it = any(word in str(error.get("message")) for word in words)
    return without(error, "message") | {"param": error.get("param") or (other["param"] if names_it else None)}


def _may_be_missing(key: str, value: Any, both_have_it: bool, path: Path) -> bool:
    """Say whether a member may be null or absent on one side, when the other side has this value."""
    if key in COMPARED_IF_BOTH_GIVE_IT and "body" not in path:
        return True
    if "discovery" in (key, *path[-1:]) and "body" not in path:
        # When a router asks a provider for its models is free, but not with which key.
        return True
    if value is None or ((key, value) == ("content", "") and "reply" in path):
        # In the API's own objects, null means absent. In a client's or a tool's data it does not.
        return both_have_it or "reply" in path or key in documented_names() or not path
    if "provider" in path and key in ("path", "headers") and "body" not in path:
        return True
    if key == "index" and "tool_calls" in path and "message" in path:
        # A router that builds a whole reply from a stream may leave the stream's numbering in it.
        return True
    # A reply may have fields of the router's own, but none that hold the scenario's values.
    is_in_a_reply = "reply" in path and ("body" in path or "events" in path[:-1])
    return (
        is_in_a_reply and key.isidentifier() and key not in documented_names() and not traces_in([key, value])
    )
