"""The router as an MCP server.

A transport (`stdio`, `route`) hands each message to its `Client`, which turns a request into a `Request`
for the `Gateway` to answer: by itself, or through one of the servers in `downstream`.
"""
