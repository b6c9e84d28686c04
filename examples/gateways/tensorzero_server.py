"""Starts the gateway that TensorZero's wheel embeds, which has no command: tensorzero_server.py CONFIG"""

import signal
import sys

from tensorzero.tensorzero import _start_http_gateway  # type: ignore[import-not-found]

gateway = _start_http_gateway(
    config_file=sys.argv[1], clickhouse_url=None, postgres_url=None, valkey_url=None, async_setup=False
)
print("serving", gateway.base_url, flush=True)
signal.pause()
