"""States for each parser a property that must hold for any bytes, and gives valid samples to start from.

A property raises if it does not hold. The quick seeded tests and the fuzzer use the same properties.
"""

from . import harness, replies, requests

PARSERS = replies.PARSERS | requests.PARSERS | harness.PARSERS
