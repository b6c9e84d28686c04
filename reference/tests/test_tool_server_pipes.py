import asyncio
import os

import pytest
import uvloop
from msgspec import convert

from woollama_reference.config.servers import Server
from woollama_reference.downstream.connection import Broken
from woollama_reference.downstream.stdio import over_stdio


@pytest.mark.parametrize("run", [uvloop.run, asyncio.run], ids=["uvloop", "asyncio"])
def test_a_server_that_cannot_start_closes_no_descriptor_that_was_opened_after_it(run):
    async def main():
        with pytest.raises(Broken):
            async with over_stdio("gone", convert({"command": "/no/such/program"}, Server), {}, None):
                pass
        later = [os.open(os.devnull, os.O_RDONLY) for _ in range(16)]
        await asyncio.sleep(0.05)
        for descriptor in later:
            os.close(descriptor)  # This raises if it has been closed already.

    run(main())
