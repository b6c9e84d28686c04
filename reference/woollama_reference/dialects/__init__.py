"""The formats that clients and providers speak, one folder each. Nothing here does I/O.

A folder reads a client's request into the neutral types of `lm` and writes a run's events as its reply.
For the provider's side it exports a `Dialect`, which does the reverse.
"""
