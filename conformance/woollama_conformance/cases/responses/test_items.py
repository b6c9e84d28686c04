"""The items of a translated response: their events, their status and their tools."""

from woollama_fixtures import Fault, Refusal, Thought, call, says

from .. import clause, needs
from ..messages import HI
from ..routes.test_endings import failed_response
from . import TOOL

pytestmark = needs("woollama.config", "extras.responses", "client.responses", "provider.chat")

CUSTOM = {"type": "custom", "name": "patch", "description": "Edits."}
SEARCH = {"type": "tool_search", "execution": "client", "description": "Finds tools."}


def events_about(reply, index):
    """Return the events of one item, by their type without `response.`."""
    found = {}
    for event in reply.events:
        if isinstance(event.json, dict) and event.json.get("output_index") == index:
            found.setdefault(event.json["type"].removeprefix("response."), []).append(event.json)
    return found


@clause("RESP-35")
def test_the_events_of_reasoning_and_of_a_custom_call_add_up_to_their_items(router, provider, model):
    patch = call("patch", fragments=['{"input": "a\\', 'nb"}'])
    provider.script(says(Thought("h"), Thought("m"), "a", Thought("so"), patch, patch))

    reply = router.respond(model, tools=[CUSTOM], stream=True)

    texts = []
    for index, item in enumerate(reply.response["output"]):
        events = events_about(reply, index)
        [added], [done] = events.pop("output_item.added"), events.pop("output_item.done")
        assert done["item"] == item, "the last response has the item as it was done"
        assert {each["item_id"] for kind in events.values() for each in kind} == {item["id"]}
        if item["type"] == "reasoning":
            subject, field = "reasoning_summary_text", "text"
            assert {each["summary_index"] for kind in events.values() for each in kind} == {0}
            [opened], [closed] = (events[f"reasoning_summary_part.{step}"] for step in ("added", "done"))
            assert (added["item"]["summary"], opened["part"]["text"]) == ([], ""), "it opens empty"
            [whole] = [part["text"] for part in item["summary"]]
            assert closed["part"]["text"] == whole, "the part that is done is the item's"
        elif item["type"] == "custom_tool_call":
            subject, field, whole = "custom_tool_call_input", "input", item["input"]
            assert added["item"]["input"] == "", "it opens empty"
        else:
            continue
        deltas = "".join(each["delta"] for each in events.get(f"{subject}.delta", ()))
        texts.append({whole, deltas, *(each[field] for each in events[f"{subject}.done"])})
    assert texts == [{"hm"}, {"so"}, {"a\nb"}, {"a\nb"}], "deltas, done events and items agree"
    assert len({item["id"] for item in reply.response["output"]}) == 5, "each item has an id of its own"


@clause("RESP-35")
def test_an_items_status_tells_whether_it_is_whole(router, provider, model):
    def statuses(turn, stream):
        provider.always(turn)
        reply = router.respond(model, tools=[TOOL], stream=stream)
        response = failed_response(reply) if stream and reply.failed else reply.response
        opened = [each.json["item"] for each in reply.events if each.name == "response.output_item.added"]
        assert {item["status"] for item in opened} <= {"in_progress"}, "an item opens in progress"
        return [item["status"] for item in response["output"] if item["type"] != "reasoning"]

    for stream in False, True:
        assert statuses(says(), stream) == ["completed"], "an empty answer still has its message"
        assert statuses(says("a", call("count", {"n": 1})), stream) == ["completed"] * 2
        assert statuses(says("a", Refusal("b"), finish="length"), stream) == ["completed", "incomplete"]
        assert statuses(says("a", finish="content_filter"), stream) == ["incomplete"]
    cut = says("a", call("count", fragments=['{"n": ']), finish="length")
    assert statuses(cut, True) in (["completed", "incomplete"], ["incomplete"]), "a cut call is not whole"
    assert statuses(says("a", Fault("E1")), True) in (["incomplete"], []), "nor is text before a failure"


@clause("FIT-28")
def test_a_custom_tool_gets_whatever_the_model_wrote_for_it(router, provider, model):
    expected = {
        '{"input": ""}': "",
        **{text: text for text in ("*** Begin", '{"patch": "a"}', '{"input": 7}')},
    }
    provider.always(says(*(call("patch", fragments=[text]) for text in expected)))
    forced = {"type": "custom", "name": "patch"}

    for stream in False, True:
        output = router.respond(model, tools=[TOOL, CUSTOM], tool_choice=forced, stream=stream).response[
            "output"
        ]
        assert [item.get("input") for item in output] == list(expected.values())
        assert provider.requests[-1].json["tool_choice"]["function"] == {"name": "patch"}, "it is forced"


@clause("FIT-28")
def test_the_model_learns_what_each_search_has_found(router, provider, model):
    def search(id, *tools):
        labels = {"execution": "client", "call_id": id}
        asked = {"type": "tool_search_call", "arguments": {"query": id}, **labels}
        return asked, {"type": "tool_search_output", "tools": list(tools), **labels}

    provider.script(says("ok"))
    box = {"type": "namespace", "name": "box", "description": "A box.", "tools": [TOOL]}
    history = [*HI, *search("c1", TOOL, CUSTOM), *search("c2"), *search("c3", TOOL, box)]

    response = router.respond(model, history, tools=[SEARCH, SEARCH | {"execution": "server"}]).response

    names = [tool.name for tool in provider.prompt.functions]
    assert len(names) == 4, "the client's search and each tool that it found are offered once"
    assert response["tools"] == [SEARCH], "a search that only OpenAI can run is left out"
    results = [text for role, text in provider.prompt.texts if role == "tool"]
    assert [sum(name in text for name in names) for text in results] == [2, 0, 2], "results name the tools"
    assert all(results), "a search that found nothing says so"
    asked = [part.arguments for _, part in provider.prompt.parts if hasattr(part, "arguments")]
    assert asked == [{"query": id} for id in ("c1", "c2", "c3")], "the model sees what it searched for"


@clause("RESP-29")
def test_a_response_repeats_zeros_and_states_its_defaults(router, provider, model):
    provider.always(says("ok"))
    defaults = {"tool_choice": "auto", "parallel_tool_calls": True, "truncation": "disabled", "tools": []}
    chosen = {"temperature": 0, "top_p": 0, "truncation": "auto", "tools": [TOOL, CUSTOM]}
    chosen["tool_choice"] = {"type": "function", "name": "count"}

    for fields, expected in ({}, defaults | {"metadata": {}, "instructions": None}), (chosen, chosen):
        reply = router.respond(model, stream=True, **fields)
        for response in reply.events[0].json["response"], reply.response:
            assert {name: response.get(name) for name in expected} == expected
