"""Every parser as a property of arbitrary bytes, with sound samples to start from.

The same properties serve the quick seeded tests and the fuzzer. One that does not hold raises.
"""

from . import harness, replies, requests

PARSERS = replies.PARSERS | requests.PARSERS | harness.PARSERS
