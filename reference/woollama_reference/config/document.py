"""One config file: read, expanded and checked, with errors that name the file and the key."""

import difflib
import json
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct
from yarl import URL

from ..nesting import MAX_DEPTH, is_deeper
from .settings import ConfigError

S = TypeVar("S", bound=Struct)
_REFERENCE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{path}: line {line}: save the file as UTF-8 ({error})") from error


def check_url(key: str, url: str) -> None:
    parts = URL(url)
    if parts.scheme not in ("http", "https") or not parts.host or parts.port == 0 or re.search(r"\s", url):
        raise ValueError(f"`{key}` must be an http:// or https:// address, with no space in it")


def entries(table: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """JSON has no comments, so people write `"_comment": "..."` among the entries."""
    return ((name, entry) for name, entry in table.items() if isinstance(entry, dict) or name[:1] != "_")


class Document:
    def __init__(self, path: Path, variables: Mapping[str, str] | None, warnings: list[str]) -> None:
        self.path = path
        self._variables = variables
        self._warnings = warnings

    def error(self, key: str, cause: object) -> ConfigError:
        return ConfigError(f"{self.path}: {key}: {cause}" if key else f"{self.path}: {cause}")

    def warn(self, key: str, cause: str) -> None:
        self._warnings.append(str(self.error(key, cause)))

    def read(self, kind: type[S]) -> S:
        text = read_text(self.path)
        try:
            document = json.loads(text) if self.path.suffix == ".json" else tomllib.loads(text)
            msgspec.json.encode(document)  # JSON can spell half a character, which nothing else can.
        except json.JSONDecodeError as error:
            raise self.error("", f"{error}; JSON allows no comment or trailing comma") from error
        except (ValueError, RecursionError) as error:
            raise self.error("", error) from error
        if is_deeper(document):
            raise self.error("", f"it is nested more than {MAX_DEPTH} levels deep")
        return self.decode("", document, kind)

    def decode(self, key: str, table: object, kind: type[S]) -> S:
        if not isinstance(table, dict):
            raise self.error(key, "expected a table of keys and values")
        known = kind.__struct_encode_fields__
        fields = {}
        for name, value in table.items():
            place = f"{key}.{name}".lstrip(".")
            if name in known:
                # The entries of a file's top table are expanded as each is decoded.
                fields[name] = value if name in ("mcpServers", "inferencers") else self.expand(place, value)
            elif name.startswith(("_", "$")):
                continue
            elif meant := difflib.get_close_matches(name, known, 1, 0.75):
                # Fatal, because a misspelt `base_url` would send prompts to the built-in host.
                raise self.error(place, f"unknown key; did you mean `{meant[0]}`?")
            else:
                self.warn(place, "this router has no such setting, and ignores it")
        try:
            return msgspec.convert(fields, kind)
        except msgspec.ValidationError as error:
            raise self.error(key, str(error).replace("`$.", "`")) from error

    def expand(self, key: str, value: Any) -> Any:
        """Replace `${NAME}` and `${NAME:-default}`. It works on parsed values, so nothing needs escaping."""
        if (variables := self._variables) is None:
            return value

        def look_up(match: re.Match[str]) -> str:
            name, default = match.groups()
            if default is None and name not in variables:
                raise self.error(key, f"{name} is not set; set it, or write ${{{name}:-default}}")
            return variables.get(name) or default or ""

        match value:
            case str():
                return _REFERENCE.sub(look_up, value)
            case list():
                return [self.expand(key, item) for item in value]
            case dict():
                return {name: self.expand(f"{key}.{name}", item) for name, item in value.items()}
        return value
