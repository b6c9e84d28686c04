"""Loopback ports that stay free until a router binds them."""

import random
import socket

# Below the range from which kernels draw the ports of outgoing connections.
CANDIDATES = range(15_000, 32_000)


def reserve() -> socket.socket:
    """A UDP socket whose number is free for TCP. While it is open, no other run picks that number."""
    while True:
        address = ("127.0.0.1", random.SystemRandom().choice(CANDIDATES))
        claim = socket.socket(type=socket.SOCK_DGRAM)
        try:
            claim.bind(address)
            with socket.socket() as probe:
                probe.bind(address)
        except OSError:
            claim.close()
        else:
            return claim
