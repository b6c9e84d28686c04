"""Decides what becomes of the settings and parts that only one dialect has.

The same dialect forwards them. Another drops those that cannot change the answer, and refuses the rest.
"""

from collections.abc import Collection, Iterator

from ..errors import InferenceError, invalid
from ..lm import Content, File, GenParams, Image, Native, Part, parts_of
from ..values import Json

# Fields of a chat request that only label it or steer billing and caching.
_NO_EFFECT = (
    "metadata",
    "prediction",
    "prompt_cache_key",
    "prompt_cache_options",
    "prompt_cache_retention",
    "safety_identifier",
    "service_tier",
    "store",
    "user",
)
# Values that some clients always send, and that ask for nothing.
_IDLE = {
    "frequency_penalty": 0,
    "logit_bias": {},
    "presence_penalty": 0,
    "response_format": {"type": "text"},
    "verbosity": "medium",
}


def native_settings(params: GenParams, dialect: str, takes: Collection[str] | None = None) -> Json:
    """Return the untyped settings that go in a request of this dialect, or refuse one by name.

    `takes` names the fields of `params.extra` that the dialect can use. None means all of them.
    """
    settings: Json = {}
    foreign: list[str] = []
    for name, value in params.extra.items():
        if takes is None or name in takes:
            settings[name] = value
        elif name == "reasoning" and params.effort:
            continue  # This is OpenRouter's spelling of the effort, which has been read.
        elif changes_the_answer(name, value):
            foreign.append(name)
    if params.hints and params.hints.dialect == dialect:
        settings |= params.hints.fields
    if params.native and params.native.dialect == dialect:
        settings |= params.native.fields
    elif params.native:
        foreign += params.native.fields
    if foreign:
        raise unsupported(foreign[0], dialect)
    return settings


def changes_the_answer(name: str, value: object) -> bool:
    """Tell whether a setting, spelled as in a chat request, is one that must not be dropped."""
    return name not in _NO_EFFECT and value not in (None, _IDLE.get(name))


def unsupported(name: str, dialect: str) -> InferenceError:
    return invalid(name[:200], f"cannot be sent to a provider of the {dialect} dialect; leave it out")


def parts_for(content: Content, dialect: str) -> Iterator[Part]:
    """Yield the parts that a provider of this dialect gets. A `Native` among them is the dialect's own."""
    for part in parts_of(content):
        if not isinstance(part, Native) or part.dialect == dialect:
            yield part
        elif part.stand_in is None:
            raise _unsupported_part(part.fields.get("type"))
        elif part.stand_in:
            yield part.stand_in


def text_and_images(content: Content) -> tuple[str, list[Image]]:
    """Split content for a model that takes only text and images."""
    parts = list(parts_for(content, ""))
    if any(isinstance(part, File) for part in parts):
        raise _unsupported_part("file")
    text = "\n".join(part for part in parts if isinstance(part, str))
    return text, [part for part in parts if isinstance(part, Image)]


def _unsupported_part(kind: object) -> InferenceError:
    return invalid("content", f"has a part of type {str(kind)[:200]!r}, which this model cannot take")
