"""Fills in the Jinja templates of a gateway file: its commands, variables, headers and config files."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jinja2

from .config import KEY, Config
from .fallbacks import Chain, Upstream
from .gateway import Gateway, Mistake

MODEL = "m"
"""The provider's name for the model that every gateway serves."""
SAMPLE_PORT = "54321"
SAMPLE_MODEL = "samplemodel"


def _shell_words(value: object) -> str:
    """Quote a value, so that it stays one word of a command. A list becomes one word for each item."""
    return shlex.join(map(str, value)) if isinstance(value, list) else shlex.quote(str(value))


class Templates:
    """The templates of one gateway, with all the values that do not depend on where it listens."""

    def __init__(self, gateway: Gateway, config: Config, provider_url: str, folder: Path) -> None:
        self._gateway, self._folder = gateway, folder
        self._text = jinja2.Environment(
            loader=jinja2.FileSystemLoader(gateway.here, encoding="utf-8-sig"),
            undefined=jinja2.StrictUndefined,
            keep_trailing_newline=True,
        )
        self._words = self._text.overlay(finalize=_shell_words)
        self._id_templates: dict[str, jinja2.Template] = {}
        self._names = list(dict.fromkeys([MODEL, *config.models]))
        self._chain_names = [chain.name for chain in config.fallbacks]
        self._values: dict[str, Any] = {
            "here": gateway.here,
            "folder": str(folder),
            "api_key": gateway.client_key,
            "provider": {"base_url": provider_url, "root": provider_url.removesuffix("/v1"), "key": KEY},
            "models": self._models(),
            "fallbacks": [
                chain.for_templates(self.model_id("fallbacks", chain.name)) for chain in config.fallbacks
            ],
            "servers": dict(config.servers),
            "mcp_json": str(folder / "mcp.json"),
        }
        if gateway.files:
            self._values["config"] = str(folder / next(iter(gateway.files)))
        if len(config.servers) == 1:
            [(name, entry)] = config.servers.items()
            argv = [entry["command"], *entry.get("args", [])] if "command" in entry else []
            self._values["server"] = {"name": name, "argv": argv, "command_line": shlex.join(argv), **entry}

    def model_id(self, kind: str, name: str = MODEL) -> str:
        """Return the public id of a model. A kind without an id of its own shares that of chat."""
        key = kind if kind in self._gateway.models else "chat"
        with _blamed_on(f"models.{key}"):
            if key not in self._id_templates:
                self._id_templates[key] = self._text.from_string(self._gateway.models[key])
            template = self._id_templates[key]
            id, usual = template.render(name=name), template.render(name=MODEL)
        # An id that leaves the name out is an alias, so each further model needs another.
        if id == usual and name != MODEL:
            return f"{id}-{[*self._names, *self._chain_names].index(name) + 1}"
        return id

    def _models(self) -> list[dict[str, str]]:
        models: dict[str, dict[str, str]] = {}
        for kind in dict.fromkeys(route.kind for route in self._gateway.ways_in):
            for name in self._names if kind == "chat" else [MODEL]:
                id = self.model_id(kind, name)
                models.setdefault(id, {"id": id, "name": name, "kind": kind})
        return list(models.values())

    def listen_at(self, address: str) -> None:
        host, _, port = address.rpartition(":")
        self._values |= {"address": address, "host": host, "port": int(port)}

    def command(self, key: str, template: str) -> Sequence[str]:
        with _blamed_on(key):
            if words := shlex.split(self._words.from_string(template).render(self._values)):
                return words
        raise Mistake(key, "is empty")

    def table(self, key: str, templates: Mapping[str, str]) -> dict[str, str]:
        filled = {}
        for name, template in templates.items():
            with _blamed_on(f"{key}.{name}"):
                filled[name] = self._text.from_string(template).render(self._values)
        return filled

    def write_files(self) -> None:
        for name, text in self.table("files", self._gateway.files).items():
            (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self._folder / name).write_text(text, encoding="utf-8")


def try_templates(gateway: Gateway) -> None:
    """Fill in every template once with sample values, so that a mistake is found before anything starts."""
    filled = _samples(gateway)
    if gateway.command and not gateway.address_pattern and not any(SAMPLE_PORT in text for text in filled):
        raise Mistake("command", "or the config must tell the gateway its {{ port }}, or its {{ address }}")


def takes_more_models(gateway: Gateway) -> bool:
    """Tell whether a model that a case adds gets to the gateway, in its config or as a part of its id."""
    if gateway.url or not any(route.kind == "chat" for route in gateway.ways_in):
        return False
    templates = Templates(gateway, Config(models=[SAMPLE_MODEL]), "", Path())
    texts = [templates.model_id("chat", SAMPLE_MODEL), *_samples(gateway, SAMPLE_MODEL)]
    return any(SAMPLE_MODEL in text for text in texts)


def _samples(gateway: Gateway, *more_models: str) -> list[str]:
    url = "http://127.0.0.1:1"
    over_stdio = "mcp.upstream.stdio" in gateway.features
    server = {"command": "server", "args": [], "env": {}} if over_stdio else {"url": f"{url}/mcp"}
    if not over_stdio and "mcp.upstream.http" not in gateway.features:
        server["type"] = "sse"
    chains = [Chain([Upstream("first", f"{url}/v1"), Upstream("second", f"{url}/v1")])]
    with_models = Config(models=more_models, fallbacks=chains)
    config = with_models if gateway.ways_in else Config(servers={"sample": server})
    templates = Templates(gateway, config, f"{url}/v1", Path())
    templates.listen_at(f"127.0.0.1:{SAMPLE_PORT}")
    filled = [
        *templates.table("env", gateway.env).values(),
        *templates.table("files", gateway.files).values(),
    ]
    for name, value in templates.table("headers", gateway.headers).items():
        if not value.isprintable():
            raise Mistake(f"headers.{name}", "must be one line")
        filled.append(value)
    for key, template in (
        ("command", gateway.command),
        ("version_command", gateway.version_command),
        ("mcp.stdio_command", gateway.mcp.stdio_command),
    ):
        if template:
            filled += templates.command(key, template)
    return filled


@contextmanager
def _blamed_on(key: str) -> Iterator[None]:
    try:
        yield
    except jinja2.TemplateNotFound as error:
        raise Mistake(key, f"includes {error.name}, which is not beside the gateway file") from None
    except jinja2.TemplateSyntaxError as error:
        raise Mistake(key, f"has a mistake in line {error.lineno} of its template: {error.message}") from None
    except (jinja2.TemplateError, ValueError, TypeError, OSError) as error:
        raise Mistake(key, f"cannot be filled in: {error}") from None
