"""Moves on conversations and stored responses."""

from collections.abc import Iterator

from msgspec.structs import replace

from ..actions import Ask, Overlap, Request, Step
from ..data import Json
from ..scripts import Answer, Call
from .asks import AskMaker
from .context import Context, Talk, move
from .fields import with_a_mistake
from .model_moves import models, recipe_models, repeatable

STATE = ("responses.state", "client.responses")
EXECUTORS = ("claude-code/haiku", "claude-code/sonnet", "claude-agent/haiku", "claude-agent/claude-opus-4-5")


def _model(context: Context) -> str:
    if context.world.recipes and context.values.chance(0.35):
        return context.values.choice(recipe_models(context))
    return context.values.choice(models(context))


def _is_full(context: Context) -> bool:
    """Say whether the target claims more of conversations than woollama documents."""
    return context.has("extras.responses")


def _turn(context: Context, talk: Talk, link: Json) -> Ask:
    values, model = context.values, talk.model
    if model not in EXECUTORS and _is_full(context) and values.chance(0.12):
        model = talk.model = _model(context)
    context.keeps_history = True
    maker = AskMaker(context, "responses", model)
    action = maker.ask(history=not talk.responses and values.chance(0.3), plain=values.chance(0.9))
    context.keeps_history = False
    body = action.body | link
    if talk.open_calls and isinstance(body.get("input"), str | list):
        said = (
            [{"role": "user", "content": body["input"]}] if isinstance(body["input"], str) else body["input"]
        )
        outputs = [
            {"type": "function_call_output", "call_id": id, "output": values.text("Result")}
            for id in talk.open_calls
        ]
        body["input"] = [*outputs, *(said if values.chance(0.3) else [])]
    if model.startswith("claude-agent") and not action.answers[-1].fails and values.chance(0.3):
        question = f'{{"question": "{values.trace("Question")}"}}'
        action.answers = [
            Answer(text=action.answers[-1].text, calls=[Call(tool="ask_user", arguments=question)])
        ]
        action.unusual = True
    action = replace(action, body=body, name=context.name(), stream=action.stream and _is_full(context))
    if context.world.store and values.chance(0.06):
        action.store_fails = {
            values.choice(["get", "append", "create"]): values.choice(["refusal", "breakdown"])
        }
    # A history in which a call has no result, or a result no call, is one that a router may refuse.
    action.unusual |= bool(talk.open_calls)
    if not action.answers[-1].fails and link.get("store") is not False:
        calls = [] if maker.runs_tools or maker.is_executor else action.answers[-1].calls
        talk.open_calls = [f"${action.name}.output.-{len(calls) - n}.call_id" for n in range(len(calls))]
        talk.responses.append(action.name)
    return action


def _link(context: Context, talk: Talk) -> Json:
    values = context.values
    links: list[Json] = [{"conversation": talk.id}, {"conversation": {"id": talk.id}}] if talk.id else []
    links += [{"key": talk.key}] if talk.key else []
    if talk.responses:
        earlier = talk.responses[-1] if values.chance(0.7) else values.choice(talk.responses)
        links += [{"previous_response_id": f"${earlier}.id"}] * 2
    link = values.choice(links or [{"store": True}])
    return link | (values.some(0.12, store=values.chance(0.4)) if _is_full(context) else {})


def _begin(context: Context, model: str) -> Iterator[Step]:
    values, talk = context.values, Talk("", model)
    context.talks.append(talk)
    if context.has("woollama.config") and values.chance(0.3):
        talk.key = values.text("Desk")
    keyed = {"key": talk.key} if talk.key else {}
    if context.has("woollama.config") and values.chance(0.5):
        body = {
            "model": model,
            **keyed,
            **values.some(0.5, title=values.text("Title"), metadata=_metadata(context)),
        }
        if _is_full(context) and model not in EXECUTORS and values.chance(0.3):
            body["items"] = _items(context)
        name = context.name()
        talk.id = f"${name}.id"
        yield Request(name=name, method="POST", path="/v1/conversations", body=body)
    else:
        is_kept = model in EXECUTORS or not _is_full(context) or values.chance(0.7)
        action = _turn(context, talk, keyed or ({"store": True} if is_kept else {}))
        if keyed or (is_kept and (context.world.store or model in EXECUTORS)):
            talk.id = f"${action.name}.conversation.id"
        yield action


def _metadata(context: Context) -> Json:
    values = context.values
    return {
        values.trace("Label"): values.choice([values.text("Label"), ""]) for _ in range(values.randint(0, 2))
    }


def _items(context: Context) -> list[Json]:
    values = context.values
    return [
        {"type": "message", "role": role, "content": values.text(kind)}
        for _ in range(values.choice([1, 1, 2, 10]))
        for role, kind in (("user", "User"), ("assistant", "Earlier"))
    ]


def _talk(context: Context) -> Talk | None:
    return context.values.choice(context.talks[-3:]) if context.talks else None


@move(*STATE, conversations=2, changes=1, races=1)
def begin_a_conversation(context: Context) -> Iterator[Step]:
    yield from _begin(context, _model(context))


@move(*STATE, "woollama.config", executors=1.5)
def begin_with_an_executor(context: Context) -> Iterator[Step]:
    yield from _begin(context, context.values.choice(EXECUTORS))


@move(*STATE, conversations=9, executors=5, changes=3)
def take_a_turn(context: Context) -> Iterator[Step]:
    if talk := _talk(context):
        yield (turn := _turn(context, talk, _link(context, talk)))
        if turn.body.get("store") is False:
            yield Request(path=f"/v1/responses/${turn.name}.id")


@move(*STATE, "extras.responses", conversations=0.6, changes=0.2)
def grow_and_prune_a_tree(context: Context) -> Iterator[Step]:
    """Branch a few short responses that are kept in different ways, perhaps delete one, and read them all."""
    values, model, names = context.values, context.values.choice(models(context)), list[str]()
    kept: list[str] = []
    for _ in range(values.randint(2, 4)):
        store = values.choice([{}, {}, {"store": True}, {"store": True}, {"store": False}])
        link = {"previous_response_id": f"${values.choice(kept)}.id"} if kept else {}
        said = [{"role": "user", "content": values.text("User")} for _ in range(values.randint(1, 2))]
        names.append(name := context.name())
        kept += [name] if store.get("store", True) else []
        answer = Answer(text=[values.text("Answer")])
        yield Ask(
            name=name,
            dialect="responses",
            model=model,
            body={"input": said, **link, **store},
            answers=[answer],
        )
    if kept and values.chance(0.7):
        yield Request(method="DELETE", path=f"/v1/responses/${values.choice(kept)}.id")
    for name in names:
        yield Request(path=f"/v1/responses/${name}.id")


def _read(context: Context, talk: Talk) -> Request:
    values, path = context.values, f"/v1/conversations/{talk.id}"
    query = "&".join(
        f"{key}={value}"
        for key, value in values.some(
            0.6, order=values.choice(["asc", "desc"]), limit=values.choice([0, 1, 2, 3, 20, 100, 101])
        ).items()
    )
    paths = [f"{path}/items?order=asc"] * 3 + [path, f"{path}/items?{query}"] if talk.id else []
    paths += ["/v1/conversations", f"/v1/conversations?{query}"] if context.has("woollama.config") else []
    if talk.responses and (_is_full(context) or not paths):
        response = f"/v1/responses/${values.choice(talk.responses)}.id"
        paths += [response, response, f"{response}/input_items?{query}"]
    return Request(path=values.choice(paths or ["/v1/responses/unknown_0"]).removesuffix("?"))


@move(*STATE, conversations=6, executors=3, changes=3)
def read_stored_state(context: Context) -> Iterator[Step]:
    if not (talk := _talk(context)):
        return
    action = _read(context, talk)
    # A response that is kept in memory alone does not outlive a restart.
    action = (
        replace(action, name=context.name()) if "/responses" in action.path else repeatable(context, action)
    )
    yield action
    if "limit" in action.path:
        after = context.values.choice(["last_id", "first_id"])
        yield Request(path=f"{action.path}&after=${action.name}.{after}")


def _write(context: Context, talk: Talk) -> list[Request]:
    values, path = context.values, f"/v1/conversations/{talk.id}"
    choices = [[Request(method="DELETE", path=path)]] if talk.id else []
    if talk.key:
        choices.append(
            [
                Request(
                    method="POST",
                    path="/v1/conversations",
                    body={"model": talk.model, "key": talk.key, "title": values.text("Title")},
                )
            ]
        )
    if talk.id and _is_full(context):
        fields = values.some(
            0.6, title=values.choice([values.text("Title"), "", None]), metadata=_metadata(context)
        )
        update = Request(method="POST", path=path, body=fields)
        add = Request(
            method="POST",
            path=f"{path}/items",
            body={"items": _items(context)},
            unusual=bool(talk.open_calls),
        )
        mistaken = values.choice([update, add])
        choices += [
            [update],
            [update],
            [add],
            [replace(mistaken, body=with_a_mistake(mistaken.body, values), unusual=True)],
        ]
        listing = Request(name=context.name(), path=f"{path}/items?order=asc")
        one = f"{path}/items/${listing.name}.data.{values.choice([0, 1, -1])}.id"
        choices.append([listing, Request(method=values.choice(["GET", "DELETE"]), path=one)])
    if talk.responses and _is_full(context):
        choices.append([Request(method="DELETE", path=f"/v1/responses/${values.choice(talk.responses)}.id")])
    chosen = values.choice(choices) if choices else []
    if chosen and context.world.store and values.chance(0.1):
        chosen[-1].store_fails = dict.fromkeys(["append", "delete"], values.choice(["refusal", "breakdown"]))
    return chosen


@move(*STATE, conversations=3, executors=1, changes=1)
def change_stored_state(context: Context) -> Iterator[Step]:
    if talk := _talk(context):
        for write in _write(context, talk):
            yield write
            yield from [Request(path=write.path)] if write.method == "DELETE" else []
        yield _read(context, talk)


@move(*STATE, conversations=2.5, executors=0.5, races=6)
def race_on_a_conversation(context: Context) -> Iterator[Step]:
    """Hold a turn, while another client takes the same turn, changes the conversation or reads it."""
    values, talk = context.values, _talk(context)
    if not talk or talk.model.startswith("claude-agent") or talk.open_calls:
        return
    link = _link(context, talk)
    first, kind = _turn(context, talk, link), values.choice(["turn", "turn", "write", "read", "leave"])
    first.store_fails = {}
    if talk.open_calls or (talk.model in EXECUTORS and kind != "read"):
        yield first
    elif kind == "read":
        yield Overlap(first=first, second=_read(context, talk))
    elif kind == "leave":
        yield Overlap(first=first, disconnects=True)
        yield _turn(context, talk, link)
    else:
        writes = _write(context, talk)[-1:] if kind == "write" else []
        second = writes[0] if writes else _turn(context, talk, link)
        second.store_fails = {}
        at_the_store = bool(context.world.store) and values.chance(0.3)
        yield Overlap(
            first=first, second=second, queues=True, held_by="store" if at_the_store else "provider"
        )
    if talk.id:
        yield Request(path=f"/v1/conversations/{talk.id}/items?order=asc")


def audit(context: Context) -> Iterator[Step]:
    """Read all that the scenario has stored, since a wrong write may show in no other way."""
    for talk in context.talks:
        if talk.id:
            yield Request(path=f"/v1/conversations/{talk.id}")
            yield Request(path=f"/v1/conversations/{talk.id}/items?order=asc")
        elif talk.responses:
            yield Request(path=f"/v1/responses/${talk.responses[-1]}.id")
