"""Imports that take too long to do at start-up, or on the event loop."""

import asyncio
import importlib
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType

# Two threads that enter one package by different modules can deadlock.
_IMPORTER = ThreadPoolExecutor(1)


async def load(name: str, package: str | None = None) -> ModuleType:
    return await asyncio.get_running_loop().run_in_executor(_IMPORTER, importlib.import_module, name, package)
