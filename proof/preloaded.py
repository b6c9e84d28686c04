"""Imports what every trial needs, once, in the process from which the trials are forked."""

import gc
from importlib import import_module

for name in (
    "proof.blind",
    "proof.faults",
    "proof.mutants",
    "syrupy",
    "openai.resources",
    "openai.types.responses",
):
    import_module(name)
# Or the first collection in each fork would touch, and so copy, all of this memory.
gc.freeze()
