"""Moves of MCP clients, and changes in the world."""

from collections.abc import Iterator

from msgspec.structs import replace

from ..actions import Ask, Change, Mcp, Overlap, Request, Step
from ..mcp import episodes
from ..scripts import Result
from . import worlds
from .answers import tool_result
from .context import Context, move
from .model_moves import an_ask, mcp_client, recipe_models, repeatable, variables

MCP = ("mcp.tools", "mcp.clients")
CANCELLED_ON = "shed"
"""The server on which calls are cancelled.

It sends no logs, since a gateway could not tell whose they are.
"""


@move(gateway=1)
def use_a_whole_gateway(context: Context) -> Iterator[Step]:
    yield from episodes.scenario(context.values, context.world)


def _can_announce(context: Context, name: str) -> bool:
    """Tell whether a server, or the server of a tool, has logs and announces its changes."""
    server = context.world.servers.get(name.partition(".")[0])
    return not (server and server.sessionless)


def _call(context: Context, tool: str = "") -> Mcp:
    values = context.values
    tool = tool or values.choice([*context.world.tools(), *context.world.tools(), "box.nothing"])
    action = Mcp(
        target=tool,
        params={"arguments": values.data("Argument")},
        result=tool_result(context),
        client=mcp_client(context),
    )
    if context.has("mcp.progress") and values.chance(0.3):
        # Clients often use the same token.
        action.params["_meta"] = {"progressToken": values.choice([0, 1, "1", ""])}
        steps = sorted(values.several([0, 0.5, 1, 50], 3))
        action.result.progress = [
            {"progress": step, **values.some(0.5, total=50, message=values.text("Progress"))}
            for step in steps
        ]
    if context.has("mcp.details") and values.chance(0.2):
        action.params["_meta"] = action.params.get("_meta", {}) | {"example.org/own": values.trace("Meta")}
    may_log = _can_announce(context, tool) and not tool.startswith(CANCELLED_ON)
    if context.has("mcp.logging") and may_log and values.chance(0.12):
        levels = values.several(["debug", "info", "error"], 3)
        action.result.logs = [{"level": level, "data": values.data("Log")} for level in levels]
    return action


@move(*MCP, mcp=8, changes=2, recipes=0.5)
def call_a_tool(context: Context) -> Iterator[Step]:
    if context.world.servers:
        action = _call(context)
        if context.values.chance(0.06):
            action = replace(action, params=context.values.choice([{}, {"arguments": {}}]), result=Result())
        yield action if action.result.logs else repeatable(context, action)


@move(*MCP, mcp=2, changes=2)
def list_over_mcp(context: Context) -> Iterator[Step]:
    methods = [
        "tools/list",
        *["prompts/list"] * bool(context.features & {"mcp.prompts", "mcp.recipe-prompts"}),
    ]
    methods += ["resources/list", "resources/templates/list"] * context.has("mcp.resources")
    if context.world.servers:
        yield Mcp(method=context.values.choice(methods), client=mcp_client(context))


@move(*MCP, mcp=3)
def use_a_prompt_or_a_resource(context: Context) -> Iterator[Step]:
    values, choices = context.values, []
    if not (servers := [name for name, server in context.world.servers.items() if server.catalog]):
        return
    server = values.choice(servers)
    if context.has("mcp.prompts"):
        arguments = {
            "who": values.text("Value"),
            **values.some(0.5, tone=values.choice(["", values.text("Value")])),
        }
        message = {"role": "assistant", "content": {"type": "text", "text": values.text("Result")}}
        result = Result(value={"messages": [message], **values.some(0.5, description=values.text("About"))})
        choices.append(
            Mcp(
                method="prompts/get", target=f"{server}.greet", params={"arguments": arguments}, result=result
            )
        )
    if context.has("mcp.prompts", "mcp.completions"):
        argument = {"name": "tone", "value": values.choice(["", values.trace("Value")])}
        params = {
            "argument": argument,
            **values.some(0.5, context={"arguments": {"who": values.trace("Value")}}),
        }
        choices.append(Mcp(method="completion/complete", target=f"{server}.greet", params=params))
    if context.has("mcp.resources"):
        choices.append(Mcp(method="resources/read", target=f"{server}.note"))
        choices.append(
            Mcp(method="resources/read", target=f"{server}.day", params={"day": values.trace("Value")})
        )
    yield replace(values.choice(choices), client=mcp_client(context))


@move(*MCP, "mcp.recipe-prompts", recipes=1, changes=1)
def get_a_recipes_prompt(context: Context) -> Iterator[Step]:
    name = context.values.choice([*context.world.recipes, "nothing"])
    given = {key: str(value) for key, value in variables(context).items()}
    # A router may require the variables that have no default, and refuse those that it does not know.
    yield Mcp(
        method="prompts/get",
        params={"name": name, "arguments": given},
        client=mcp_client(context),
        unusual=True,
    )


@move(*MCP, mcp=1.5)
def race_two_calls(context: Context) -> Iterator[Step]:
    if tools := list(context.world.tools()):
        first = _call(context, context.values.choice(tools))
        second = _call(context, first.target if context.values.chance(0.7) else "")
        # Over stdio, a log message does not say which of two open calls it belongs to.
        first.result.logs = second.result.logs = []
        yield Overlap(first=first, second=second, held_by="tool")


@move(*MCP, "mcp.cancellation", mcp=1)
def cancel_a_call(context: Context) -> Iterator[Step]:
    """Cancel a call, perhaps while another client waits for the same tool, and then use the tool again."""
    values = context.values
    if tools := [tool for tool in context.world.tools() if tool.startswith(CANCELLED_ON)]:
        tool = values.choice(tools)
        cancelled = replace(_call(context, tool), result=Result(), cancels=True)
        yield (
            Overlap(first=_call(context, tool), second=cancelled, held_by="tool")
            if values.chance(0.6)
            else cancelled
        )
        yield replace(_call(context, tool), client=cancelled.client)


@move(*MCP, "mcp.resources", "mcp.subscriptions", mcp=1, changes=0.5)
def watch_a_resource(context: Context) -> Iterator[Step]:
    """Let clients subscribe and unsubscribe, perhaps disturb the server, and then change its resource."""
    values = context.values
    servers = [name for name, each in context.world.servers.items() if each.catalog and not each.sessionless]
    if not servers:
        return
    server, clients = values.choice(servers), [mcp_client(context) for _ in range(values.randint(1, 3))]
    for client in clients:
        yield Mcp(method="resources/subscribe", target=f"{server}.note", client=client)
    if values.chance(0.4):
        yield Mcp(method="resources/unsubscribe", target=f"{server}.note", client=values.choice(clients))
    if context.world.recipes and context.has("extras.mcp") and values.chance(0.4):
        yield from _disturb(context, server)
    yield Change(what="resource", server=server)


def _disturb(context: Context, server: str) -> Iterator[Step]:
    """Let a server die, or change its entry in mcp.json, perhaps during a call. Then use it again."""
    values, table = context.values, context.world.servers[server]
    if not table.tools:
        return
    tool, reload = f"{server}.{next(iter(table.tools))}", Change(what="reload", server=server)
    if context.has("extras.hardening") and values.chance(0.5):
        yield (
            Overlap(first=_call(context, tool), second=reload, held_by="tool")
            if values.chance(0.5)
            else reload
        )
    elif table.transport != "sse":
        yield Change(what="server dies", server=server)
    yield from _users_of(context, tool)


def _apply(context: Context, change: Change) -> Change:
    context.world = context.world.after(change)
    return change


def _users_of(context: Context, tool: str) -> Iterator[Step]:
    """Use a tool in each way: in a list, in a call, and in a recipe that has it."""
    yield Mcp(method="tools/list", client=mcp_client(context))
    yield _call(context, tool)
    recipes = [f"woollama/{name}" for name, each in context.world.recipes.items() if tool in each["tools"]]
    if recipes and context.has("recipes"):
        yield an_ask(context, [context.values.choice(recipes)], plain=True)


@move(*MCP, "mcp.changes", mcp=0.7, changes=1.5)
def change_a_tool(context: Context) -> Iterator[Step]:
    values, tools = context.values, context.world.tools()
    if not tools:
        return
    tool = values.choice([*(each for each in tools if _can_announce(context, each)), "box.newcomer"])
    server, _, name = tool.partition(".")
    fresh = worlds.listing(values, tool)
    old = tools.get(tool, fresh)
    # A cache that watches one part of a listing misses a change to another.
    listings = [fresh, *({**old, key: fresh[key]} for key in ("description", "inputSchema")), None]
    yield from _users_of(context, tool)
    yield _apply(context, Change(what="tool", server=server, tool=name, listing=values.choice(listings)))
    yield from _users_of(context, tool)


@move(*MCP, "extras.mcp", "woollama.config", changes=0.3)
def disturb_a_server(context: Context) -> Iterator[Step]:
    for server in context.values.several(list(context.world.servers), 1):
        yield from _disturb(context, server)


@move("extras.hardening", "recipes", changes=1)
def reload_the_config(context: Context) -> Iterator[Step]:
    values, world = context.values, context.world
    name = values.choice([*worlds.RECIPES, "newcomer"])
    model = values.choice(worlds.model_ids(world, context.features)[:-2])
    table = worlds.recipe(values, world, model, context.features, has_tools=values.chance(0.6))
    change = Change(what="reload", recipes={name: None if values.chance(0.15) else table})
    provider = model.partition("/")[0]
    if "models" in world.providers.get(provider, {}) and values.chance(0.7):
        kept = {key: each for key, each in world.providers[provider].items() if key == "dialect"}
        change.providers = {
            provider: kept
            | {"api_key_env": values.choice(["LAB_API_KEY", "GROQ_API_KEY"])}
            | worlds.provider_keys(values)
        }
    before: list[Ask] = [an_ask(context, [f"woollama/{name}"], plain=True)] if world.recipe(name) else []
    if before and values.chance(0.4):
        yield Overlap(first=before[0], second=_apply(context, change))
    else:
        yield from before
        yield _apply(context, change)
    if f"woollama/{name}" in recipe_models(context):
        yield an_ask(context, [f"woollama/{name}"], plain=True)
    else:
        yield Ask(model=f"woollama/{name}")
    yield an_ask(context, [model], plain=True)
    lists: list[Step] = [Request(path="/v1/models"), Request(path="/w1/patterns"), Mcp(method="prompts/list")]
    yield values.choice(lists)
