"""Follows the stored state that a router has acknowledged, and judges what the router later says about it.

Each answered turn or write updates `State`, and each read is compared with it. After some events the contract
no longer says what a history holds, such as a store that fails in the middle of a write. That history is then
marked as unknown, and its contents are no longer judged.
"""

from dataclasses import replace
from typing import Any
from urllib.parse import parse_qs, urlsplit

from woollama_fixtures.prompts import Message

from ..actions import Ask, Change, Request, prompt_of
from ..backend_quirks import AFTER_WRITING
from ..data import Json, at, without
from ..play.events import ANSWER, REFUSAL, Event
from ..traces import kinds_of, traces_in
from .faults import NO_LEAK, SERVES, STATE, Fault, Faults, unless_equal
from .recipes import turns_heard
from .state import State, Thread, has_references
from .transcripts import squeezed

FIELDS = ("title", "metadata")
OF_A_RESPONSE = ("output", "status", "usage", "model", "metadata", "instructions", "previous_response_id")


def _messages_in(items: Any) -> tuple[Message, ...]:
    prompt = prompt_of("responses", {"input": items})
    return tuple(prompt.messages) if prompt else ()


def _with_traces(thread: Thread, event: Event) -> Thread:
    is_known = thread.is_known and not event.action.unusual
    return replace(thread, traces=thread.traces | {*traces_in(event.action)}, is_known=is_known)


def _may_have_written(action: Ask | Request, event: Event) -> bool:
    """Say whether a failed action may have changed the store. After a 424, even the router cannot tell."""
    is_unsure = bool(event.reply and action.store_fails and event.reply.status == 424)
    return is_unsure or not {*AFTER_WRITING, "fails after an append"}.isdisjoint(action.quirks)


def follow_change(event: Event, state: State) -> Faults:
    assert isinstance(event.action, Change)
    state.has_restarted |= event.action.what in ("restart", "kill")
    yield from ()


def follow_turn(event: Event, state: State) -> Faults:
    """Add an answered turn to its history. A failed one may leave its input there, and nothing else."""
    action = event.action
    assert isinstance(action, Ask)
    link = state.link_of(action)
    if action.dialect != "responses" or link.is_gone:
        return
    if action.is_linked:
        state.since_last_write = []
    thread, said = _with_traces(link.thread, event), _messages_in(action.body.get("input"))
    if event.ending != ANSWER or not event.outcome:
        # A managed agent keeps all of a failed turn, and a store may have written any part of one.
        is_unsure = str(action.model).startswith("claude-agent") or _may_have_written(action, event)
        if link.conversation in state.conversations and event.ending != REFUSAL:
            failed = replace(thread, unanswered=thread.unanswered + said)
            state.conversations[link.conversation] = replace(
                failed, is_known=failed.is_known and not is_unsure
            )
        elif not link.thread.is_known and event.ending != REFUSAL:
            # It names a response that is no longer followed, and may have gone on in that one's conversation.
            named = state.documents.get(str(action.body.get("previous_response_id")))
            _lose_track_of(state, at(named, ["conversation", "id"]))
        return
    if str(action.model).startswith("claude-") and len(said) > 1:
        # An executor takes one message, so the router lays several out in words of its own.
        thread = replace(thread, is_known=False)
    if any(turn.text for turn in turns_heard(action, event.world)[:-1]):
        # What a recipe's model said on its way to the answer may be stored or not.
        thread = replace(thread, is_known=False)
    id, outcome = event.document["id"], event.outcome
    answer = Message.of("assistant", outcome.text, outcome.refusal, *outcome.calls)
    thread = replace(thread, messages=(*thread.messages, *said, answer), model=action.model, latest=id)
    conversation = at(event.document, ["conversation", "id"])
    if action.body.get("store") is False:
        state.deleted.add(id)
        if conversation and conversation not in state.conversations and not action.body.get("key"):
            # A router may name the branch that it would have made, but must not have made it.
            state.deleted.add(conversation)
        return
    if link.conversation and link.thread.is_known:
        yield from unless_equal(STATE, "a turn stays in its conversation", link.conversation, conversation)
    if conversation:
        is_new = conversation not in state.conversations
        state.conversations[conversation] = replace(thread, fields={}) if is_new else thread
        is_named = action.body.get("previous_response_id") or action.body.get("conversation")
        if is_new and not is_named and (key := action.body.get("key")) and isinstance(key, str):
            state.keys[key] = conversation
    state.responses[id], state.documents[id] = (thread, conversation), event.document


def follow_request(event: Event, state: State) -> Faults:
    action = event.action
    assert isinstance(action, Request)
    if action.area != "conversations":
        return
    url = urlsplit(action.path)
    kind, id, rest = [*url.path.removeprefix("/v1/").split("/", 2), "", ""][:3]
    is_edited = "has a foreign message" in action.quirks or has_references(at(action.body, ["items"]))
    if is_edited or (event.ending != ANSWER and _may_have_written(action, event)):
        _lose_track_of(state, id)
    if action.method == "GET":
        yield from _check_page(event, state, url.path, parse_qs(url.query))
        state.since_last_write.append(event)
    elif event.ending != REFUSAL:
        state.since_last_write = []
    if id in state.deleted:
        if event.ending == ANSWER and action.method != "DELETE":
            yield Fault(STATE, "what was deleted, or never was, is not found", REFUSAL, ANSWER)
    elif event.ending != ANSWER:
        if state.must_have(id) and not rest and not action.unusual:
            yield Fault(STATE, "an acknowledged response can be read and deleted", ANSWER, event.ending)
        is_owed = id in state.conversations and not rest and action.method != "POST"
        if is_owed and not (action.unusual or action.store_fails):
            yield Fault(SERVES, "an acknowledged conversation can be read and deleted", ANSWER, event.ending)
    elif kind == "responses":
        yield from _of_a_response(action, event, state, id, rest)
    elif not id:
        yield from _of_all(action, event, state, parse_qs(url.query))
    elif id in state.conversations:
        yield from _of_one(action, event, state, id, rest, parse_qs(url.query))


def _forget_responses(state: State, conversation: str | None) -> None:
    """Stop following a conversation's responses. After an edit, the contract does not fix their history."""
    state.responses = {id: each for id, each in state.responses.items() if each[1] != conversation}


def _lose_track_of(state: State, conversation: str | None) -> None:
    if conversation in state.conversations:
        state.conversations[conversation] = replace(state.conversations[conversation], is_known=False)
        state.since_last_write = []
        _forget_responses(state, conversation)


def _check_page(event: Event, state: State, path: str, query: Json) -> Faults:
    """Compare a page with the last whole listing. A page without `order` and `limit` is not judged."""
    wholes = [
        each for each in state.since_last_write if at(each.action.parts, ["path"]) == f"{path}?order=asc"
    ]
    if not (wholes and wholes[-1].ending == event.ending == ANSWER and "extras.responses" in state.claimed):
        return
    if event.action.unusual or wholes[-1].document["has_more"] or not query.keys() >= {"order", "limit"}:
        return
    ids = [each["id"] for each in wholes[-1].document["data"]][:: -1 if query["order"] == ["desc"] else 1]
    (after,), limit = query.get("after", [None]), int(query["limit"][0])
    if after is None or after in ids:
        rest = ids[ids.index(after) + 1 :] if after else ids
        page = {
            "ids": [each["id"] for each in event.document["data"]],
            "has_more": event.document["has_more"],
        }
        expected = {"ids": rest[:limit], "has_more": len(rest) > limit}
        yield from unless_equal(STATE, "a page is the part of the list that was asked for", expected, page)


def _of_a_response(action: Request, event: Event, state: State, id: str, rest: str) -> Faults:
    thread, conversation = state.responses.get(id, (None, None))
    if action.method == "DELETE":
        _forget_responses(state, conversation)
        state.deleted.add(id)
        _lose_track_of(state, conversation)
    elif thread and not rest and "responses.chains" in state.claimed:
        first, now = (
            {name: each.get(name) for name in OF_A_RESPONSE} for each in (state.documents[id], event.document)
        )
        yield from unless_equal(STATE, "a stored response is as its client received it", first, now)
    elif thread and not rest:
        said = traces_in(thread.messages[-1].text, "Answer")
        yield from unless_equal(
            STATE, "a stored response has its own answer", said, traces_in(event.document["output"], "Answer")
        )


def _of_all(action: Request, event: Event, state: State, query: Json) -> Faults:
    """Judge a request to `/v1/conversations`, which lists the conversations or creates one."""
    if action.method == "GET":
        listed = {each["id"] for each in event.document["data"]}
        missing = set() if query or event.document.get("has_more") else state.conversations.keys() - listed
        yield from unless_equal(
            STATE,
            "each conversation is listed until it is deleted",
            0,
            len(missing | (listed & state.deleted)),
        )
        return
    id, body = event.document["id"], action.body if isinstance(action.body, dict) else {}
    key = body.get("key") if isinstance(body.get("key"), str) else None
    if key in state.keys:
        yield from unless_equal(STATE, "a key names one conversation", state.keys[key], id)
        return
    if id in state.conversations or id in state.deleted:
        yield Fault(STATE, "a new conversation has an id of its own")
    fields = {name: body[name] for name in FIELDS if body.get(name)}
    thread = Thread(_messages_in(body.get("items")), model=body.get("model"), fields=fields)
    state.conversations[id] = _with_traces(thread, event)
    state.keys |= {key: id} if key else {}


def _of_one(action: Request, event: Event, state: State, id: str, rest: str, query: Json) -> Faults:
    """Judge a request about one conversation, and apply its change to the state."""
    thread = (
        _with_traces(state.conversations[id], event) if action.method == "POST" else state.conversations[id]
    )
    if thread.is_known and (found := set(traces_in(event.document)) - thread.traces):
        yield Fault(NO_LEAK, f"a conversation holds no foreign value: {kinds_of(found)}", [], sorted(found))
    match action.method, rest:
        case "DELETE", "":
            del state.conversations[id]
            state.deleted.add(id)
            state.keys = without(state.keys, *(key for key, named in state.keys.items() if named == id))
            return
        case "GET", "" if thread.is_known:
            shown = {name: event.document.get(name) or None for name in thread.fields}
            yield from unless_equal(
                STATE, "a conversation keeps its title and metadata", thread.fields, shown
            )
        case "GET", "items" if thread.is_known and query == {"order": ["asc"]}:
            yield from _check_items(thread, event.document)
        case "POST", "":
            given = {name: action.body[name] or None for name in FIELDS if name in action.body}
            thread = replace(thread, fields=thread.fields | given)
        case "POST", "items":
            added = _messages_in(action.body.get("items"))
            thread = replace(thread, messages=thread.messages + added, latest="")
            _forget_responses(state, id)
        case "DELETE", _:
            thread = replace(thread, is_known=False)
            _forget_responses(state, id)
    state.conversations[id] = thread


def _check_items(thread: Thread, page: Json) -> Faults:
    """Check that a conversation's items are its acknowledged turns.

    Input of failed turns may be there too.
    """

    def texts(messages: Any) -> str:
        return "".join(squeezed(each.text) for each in messages if each.role in ("user", "assistant"))

    listed = _messages_in([item for item in page["data"] if item["type"] == "message"])
    unanswered = {message.text for message in thread.unanswered}
    shown = [texts(listed), texts(each for each in listed if each.text not in unanswered)]
    refusals = any(part["type"] == "refusal" for item in page["data"] for part in item.get("content") or [])
    if not page.get("has_more") and not refusals and texts(thread.messages) not in shown:
        yield Fault(
            STATE, "the items are the acknowledged turns, once and in order", texts(thread.messages), shown[0]
        )
