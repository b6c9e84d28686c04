"""Reserves loopback ports, so that they stay free until a router binds them."""

import random
import socket

# Below the range from which kernels draw the ports of outgoing connections.
CANDIDATES = range(15_000, 32_000)


def reserve() -> socket.socket:
    """Reserve a free TCP port, by binding a UDP socket to the same number.

    While that socket is open, no other run picks the port.
    """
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
