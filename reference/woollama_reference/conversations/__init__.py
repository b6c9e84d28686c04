"""State for the Responses API: what the router remembers between requests, and where.

A request finds its history in one of two ways.

A *chain* is a response that names the one before it. The router keeps each in memory, or in its database
if the client said `store: true`. A chain has no owner and needs no lock, and it may branch anywhere.

A *conversation* is one history that only grows at its end. The router keeps a *handle* for it, and a
*backend* owns its transcript:

    sqlite          the router's own database, which holds the handle too
    store-backed    the store that mcp.json names
    claude-resume   a session of Claude Code
    managed-agents  a session that Anthropic hosts

The first two only hold items, which the router shows to the model on every turn. The last two are
*executors*: they run the turn themselves. All but the first have their handles in conversations.json.

Read `turns.py` first: it follows a request from its history to its being kept.
"""
