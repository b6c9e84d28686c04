"""Runs the reference behind the proxy. It takes the same arguments as the reference."""

import os
import pkgutil
from functools import partial
from typing import Any

import aiohttp
import uvicorn
from starlette.types import ASGIApp

from woollama_reference.cli import main

from . import RULES, Rule
from .client_side import in_front_of
from .upstream_side import behind

rules: list[Rule] = [rule for name in os.environ[RULES].split(",") for rule in pkgutil.resolve_name(name)]


class ProxiedConfig(uvicorn.Config):
    def __init__(self, app: ASGIApp, **options: Any) -> None:
        super().__init__(in_front_of(app, rules), **options)


if any(rule.hook.name.startswith("CLIENT") for rule in rules):
    vars(uvicorn)["Config"] = ProxiedConfig
if any(rule.hook.name.startswith("UPSTREAM") for rule in rules):
    vars(aiohttp)["ClientSession"] = partial(aiohttp.ClientSession, middlewares=[behind(rules)])
raise SystemExit(main())
