"""The backends that this router has, and which of them takes a new conversation."""

from ...config import HttpStore
from ...downstream import ToolServers
from ...engine import Engine
from ...errors import InferenceError, invalid
from ..backend import ConversationBackend, Executor
from ..handle import Handle
from ..storage import Storage
from .claude_resume import ClaudeResume
from .managed_agents import ManagedAgents
from .sqlite import Sqlite
from .stored import StoreBacked
from .stores import RestStore, Store, ToolStore


def configured_store(engine: Engine, servers: ToolServers) -> Store | None:
    if isinstance(store := engine.models.config.store, HttpStore):
        return RestStore(store.url, engine.models.settings)
    return ToolStore(servers.servers[store.server]) if store else None


class Backends:
    def __init__(self, engine: Engine, storage: Storage, store: Store | None) -> None:
        self._engine = engine
        self._executors: dict[str, Executor] = {
            "claude-code": ClaudeResume(storage, engine.models.settings),
            "claude-agent": ManagedAgents(storage, engine.models.settings),
        }
        self.built_in = Sqlite(storage)
        self.default = StoreBacked(storage, store) if store else self.built_in
        """The backend for a model that has no executor."""
        self._by_name = {each.name: each for each in (*self._executors.values(), self.built_in, self.default)}

    async def close(self) -> None:
        for backend in self._by_name.values():
            await backend.close()

    def named(self, name: str) -> ConversationBackend:
        """Give the backend of this name. A conversation that has none yet belongs to the default one."""
        if name and name not in self._by_name:
            known = ", ".join(self._by_name)
            message = f"the conversation backend {name[:200]!r} is not configured; these are: {known}"
            message += ". For store-backed, set conversationStore in mcp.json"
            raise InferenceError("not_implemented", message, param="backend")
        return self._by_name.get(name, self.default)

    def for_model(self, model_id: str) -> ConversationBackend:
        return self._executors.get(model_id.partition("/")[0], self.default)

    def bind(self, draft: Handle, model_id: str) -> ConversationBackend:
        """Set a conversation's model, and its backend if it has none. Raise if the two do not go together."""
        if not model_id:
            raise invalid("model", "is required, since the conversation has none yet")
        wanted = self.for_model(model_id)
        backend = self.named(draft.backend or wanted.name)
        if backend is not wanted and (isinstance(backend, Executor) or isinstance(wanted, Executor)):
            raise invalid("model", f"is not served by this conversation's backend, {draft.backend}")
        if not isinstance(backend, Executor):
            self._engine.check(model_id)
        elif draft.native_id and model_id != draft.model:
            raise invalid("model", f"cannot change in this conversation, which runs on {draft.model}")
        draft.backend, draft.model = backend.name, model_id
        return backend
