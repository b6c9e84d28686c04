"""Sessions for a whole MCP gateway: many clients and servers, of every transport and revision.

They have a world and actions of their own (`data`), because a request here may stay open over many steps.

    worlds, requests, episodes, entries ─▶ actions ─▶ perform ─▶ Report ─▶ observe, model
                                                         │
                                              clients ◀──┴──▶ fakes

No step sleeps, and yet two plays must see the same. So a step waits for each message that has to come, and
what clients and servers heard is written down only while no request is open. `Clients.flush` explains how a
step knows that a message which a gateway may drop is not still on its way.

Some words have a special meaning here:

- An *episode* is a few steps that belong together, such as a call, its cancellation and a later call.
- The *cast* is what the generator knows of a scenario's clients and servers.
- A *label*, such as `alpha/echo`, names an entry of a server's list, however the gateway has renamed it.
- A *script* says what a server does about one request. A *cue* is one message that it sends before its
  result: a notification, or a question for the client.
- An *actor* is a fake server that plays scripts. A *peer* is a client.
"""

_RELAYED = (
    "tools clients http sse stdio stateless translation aggregate progress cancellation changes details"
)
_RELAYED += (
    " prompts resources subscriptions completions logging instructions tasks elicitation sampling roots"
)
_RELAYED += (
    " chat recipe-prompts nesting resumption upstream.stdio upstream.http upstream.sse upstream.stateless"
)

NEEDS = frozenset(
    {"extras.mcp", "extras.hardening", "woollama.config", *(f"mcp.{x}" for x in _RELAYED.split())}
)
"""These sessions use all of MCP at once. Other gateways have those of `generate.mcp_moves`."""
