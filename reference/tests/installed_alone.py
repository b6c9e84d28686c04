"""Checks a router that was installed without the suite. `nox -s alone` runs it, without pytest."""

import asyncio
import os
import sys
import tempfile
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from pkgutil import walk_packages

from mcp import Client, StdioServerParameters

import woollama_reference

UNWANTED = ("woollama_conformance", "pytest", "openai", "anthropic", "fastmcp")


async def count_words(home):
    program = str(Path(sys.executable).with_name("woollama-reference"))
    router = StdioServerParameters(command=program, args=["mcp"], env={"HOME": home, "PATH": os.defpath})
    async with Client(router) as client:
        return await client.call_tool("mcp__textops__word_count", {"text": "one two three"})


assert [name for name in UNWANTED if find_spec(name)] == []

for module in walk_packages(woollama_reference.__path__, "woollama_reference."):
    if not module.name.endswith("__main__"):
        import_module(module.name)

examples = Path(woollama_reference.__file__).with_name("examples")
for store in ("mcp-convstore", "rest-convstore"):
    assert (examples / store / "server.py").is_file(), store

with tempfile.TemporaryDirectory() as folder:
    assert asyncio.run(count_words(folder)).structured_content == {"result": 3}
print("The router works alone.")
