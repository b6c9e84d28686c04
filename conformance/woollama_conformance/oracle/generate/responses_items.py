"""Makes the items of the Responses API, of every kind and in each of their spellings."""

import json

from ..data import Json
from .codex_tools import NAMES, NAMESPACES, OUTPUT_TYPES, ToolMaker
from .values import Values

_FILE_NAMES = ("report.pdf", "notes.txt", "table.csv", "no-extension")
_HOSTED_ITEMS: list[Json] = [
    {
        "type": "web_search_call",
        "id": "ws_1",
        "status": "completed",
        "action": {"type": "search", "query": "q"},
    },
    {"type": "compaction", "encrypted_content": "c29tZSBzdW1tYXJ5"},
    {"type": "mcp_approval_response", "approval_request_id": "mcpr_1", "approve": False},
    {"type": "tool_search_call", "execution": "server", "call_id": None, "arguments": {}},
    {"type": "tool_search_output", "execution": "server", "call_id": None, "tools": []},
]


class ItemMaker:
    """Makes the items of one request.

    `daring` scales the chance of a part that most providers must refuse. A refusal hides all the other parts.
    """

    def __init__(self, values: Values, provider: str, daring: float) -> None:
        self._values, self._provider, self._daring = values, provider, daring
        self.tools = ToolMaker(values, daring)

    def _dares(self, chance: float) -> bool:
        return self._values.chance(chance * self._daring)

    def message(self, role: str) -> Json:
        values = self._values
        kind = {"user": "User", "assistant": "Earlier"}.get(role, "System")
        content: str | list[Json] = values.text(kind)
        if role == "assistant" and values.chance(0.1):
            refusal: list[Json] = [{"type": "refusal", "refusal": values.text("Refusal")}]
            content = "" if values.chance(0.3) else values.choice([[], refusal])
        elif values.chance(0.5):
            part = "output_text" if role == "assistant" else "input_text"
            content = [{"type": part, "text": values.text(kind)} for _ in range(values.choice([1, 1, 2]))]
            content += self._media() if role == "user" else []
            content = content[::-1] if values.chance(0.3) else content
        status = values.choice(["completed", "incomplete"])
        optional = values.some(0.2, status=status) if role == "assistant" else {}
        return {"role": role, "content": content} | values.some(0.6, type="message") | optional | self._id()

    def _id(self) -> Json:
        """Sometimes give an item an id. A client may bring its own ids, and may use one twice."""
        return self._values.some(0.2, id=self._values.choice([self._values.trace("Item"), "item_twice"]))

    def _media(self) -> list[Json]:
        values, parts = self._values, []
        takes_more = self._provider != "ollama" or self._dares(0.2)
        while values.chance(0.35):
            url = f"data:image/png;base64,{values.base64('Image')}"
            if takes_more and self._dares(0.3):
                url = f"https://images.invalid/{values.trace('Image')}.png"
            detail = values.some(0.6, detail=values.choice(["auto", "low", "high", None]))
            parts.append({"type": "input_image", "image_url": url, **detail})
        if takes_more and self._dares(0.3):
            parts.append({"type": "input_file", **self._file()})
        if self._dares(0.04):
            audio = {"type": "input_audio", "input_audio": {"data": values.base64("Audio"), "format": "wav"}}
            by_id = {"type": values.choice(["input_file", "input_image"]), "file_id": "file_1"}
            parts.append(values.choice([audio, by_id]))
        return parts

    def _file(self) -> Json:
        values, data = self._values, self._values.base64("File")
        name = values.some(0.75, filename=values.choice(_FILE_NAMES))
        if values.chance(0.1 if self._provider == "chat" else 0.3):
            return {"file_url": f"https://files.invalid/{values.trace('File')}.pdf", **name}
        return {"file_data": values.choice([data, f"data:application/pdf;base64,{data}"]), **name}

    def _reasoning(self) -> Json:
        values = self._values

        def texts(kind: str) -> list[Json]:
            return [{"type": kind, "text": values.text("Thought")} for _ in range(values.randint(0, 2))]

        optional = values.some(
            0.4, content=texts("reasoning_text"), encrypted_content=values.trace("Signature")
        )
        return {"type": "reasoning", "id": values.trace("Item"), "summary": texts("summary_text"), **optional}

    def _call(self, kind: str, call_id: str) -> Json:
        values, arguments = self._values, self._values.data("Argument", depth=1)
        if kind == "tool_search":
            return {
                "type": "tool_search_call",
                "call_id": call_id,
                "execution": "client",
                "arguments": arguments,
            }
        call = {"call_id": call_id, "name": values.choice(NAMES)} | self._id()
        call |= values.some(0.4, namespace=values.choice(NAMESPACES))
        if kind == "custom":
            return {"type": "custom_tool_call", **call, "input": values.choice([arguments["word"], ""])}
        text = values.choice([*[json.dumps(arguments)] * 5, "", '{"a":', "[1]"])
        signed = values.some(0.15, extra_content={"google": {"thought_signature": values.trace("Signature")}})
        return {"type": "function_call", **call, "arguments": text, **signed}

    def output(self, kind: str, call_id: str) -> Json:
        """Make the result of a call of this kind of tool."""
        values, head = self._values, {"type": OUTPUT_TYPES[kind], "call_id": call_id}
        if kind == "tool_search":
            found = self.tools.tools(may_search=False) if values.chance(0.8) else []
            return head | {"execution": "client", "tools": found}
        parts = [{"type": "input_text", "text": values.text("Result")} for _ in range(values.randint(0, 2))]
        output = values.choice([values.text("Result"), values.text("Result"), "", [*parts, *self._media()]])
        return head | {"output": output} | self._id()

    def _turn_of_the_model(self) -> list[Json]:
        """Make what the model once said: reasoning, messages and calls in any order, then the results."""
        values = self._values
        kinds = values.choices(
            ["function", "custom", "tool_search"], [3, 2, 1], k=values.choice([0, 1, 2, 3])
        )
        calls = [(kind, values.trace("Call")) for kind in kinds]
        items = [self._reasoning() for _ in range(values.choice([0, 0, 1, 1, 2]))]
        items += [self.message("assistant") for _ in range(values.randint(0 if calls else 1, 2))]
        items += [self._call(*call) for call in calls]
        if values.chance(0.3):
            values.shuffle(items)
            values.shuffle(calls)
        items += [self.output(*call) for call in calls]
        if values.chance(0.3 if self._provider == "responses" else 0.04 * self._daring):
            items.insert(0, values.choice(_HOSTED_ITEMS))
        return items

    def history(self, turns: int) -> list[Json]:
        """Make the items that come before a question. System messages and tools may stand between turns."""
        values, items = self._values, []
        for number in range(turns + 1):
            count = values.choice([0, 0, 1, 2] if number == 0 else [0, 0, 0, 1])
            items += [self.message(values.choice(["system", "developer"])) for _ in range(count)]
            if values.chance(0.2):
                items.append({"type": "additional_tools", "role": "developer", "tools": self.tools.tools()})
            items += [self.message("user"), *self._turn_of_the_model()] if number < turns else []
        return items
