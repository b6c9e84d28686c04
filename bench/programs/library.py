"""Calls a router's embedding API from the router's own interpreter, and prints what it measured.

Arguments: the package, the model, the text that it must answer, whether to stream, clients, seconds.
"""

import asyncio
import json
import sys
import time
from functools import partial
from importlib import import_module
from typing import Any


async def measure(
    package: str, model: str, expected: str, stream: bool, clients: int, seconds: float
) -> None:
    api = import_module(package)
    function = api.complete_stream if stream else api.complete
    registry = api.ModelRegistry() if package == "woollama_reference" else None
    ask = (
        partial(function, model, "hi", registry=registry)
        if registry
        else partial(function, model, [{"role": "user", "content": "hi"}])
    )
    latencies: list[float] = []

    async def client(until: float) -> None:
        while (began := time.perf_counter()) < until or not latencies:
            answer: Any = "".join([text async for text in ask()]) if stream else await ask()
            if (text := getattr(answer, "text", answer)) != expected:
                raise SystemExit(f"a wrong answer: {text!r:.200}")
            latencies.append(time.perf_counter() - began)

    await client(0)
    latencies.clear()
    began, cpu = time.perf_counter(), time.process_time()
    await asyncio.gather(*(client(began + seconds) for _ in range(clients)))
    print(json.dumps([latencies, time.perf_counter() - began, time.process_time() - cpu]), flush=True)
    if registry:
        await registry.close()


if __name__ == "__main__":
    asyncio.run(measure(*json.loads(sys.argv[1])))
