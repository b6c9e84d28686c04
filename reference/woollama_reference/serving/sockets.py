"""The TCP port, the unix socket and the address file, from binding to removal."""

import errno
import logging
import os
import socket
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ..config import ConfigError, Settings

BACKLOG = 4096
_SOCKET, _ADDRESS_FILE = "woollama.sock", "woollama.addr"

log = logging.getLogger(__name__)


@contextmanager
def listening(settings: Settings) -> Iterator[list[socket.socket]]:
    """Yield the TCP socket, then the unix one if it can be bound. Clients queue until they are accepted."""
    with ExitStack() as stack:
        try:
            folder = _runtime_folder(settings)
            unix = _bind_unix(folder / _SOCKET, stack)
            tcp = stack.enter_context(_bind_tcp(settings.host, settings.port))
            _publish(folder / _ADDRESS_FILE, address(tcp), stack)
        except OSError as error:
            message = f"cannot write to {settings.runtime_dir} ({error.strerror}); set XDG_RUNTIME_DIR"
            raise ConfigError(message) from error
        yield [tcp, unix] if unix else [tcp]


def address(listener: socket.socket) -> str:
    if listener.family == socket.AF_UNIX:
        return str(listener.getsockname())
    host, port = listener.getsockname()[:2]
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _runtime_folder(settings: Settings) -> Path:
    """Create the folder for the socket and the address file.

    All users share the temporary folder, and none may replace another's files in it. If those names are
    taken, this user gets a private folder inside it.
    """
    folder = settings.runtime_dir
    folder.mkdir(0o700, parents=True, exist_ok=True)
    if not any(_belongs_to_another_user(folder / name) for name in (_SOCKET, _ADDRESS_FILE)):
        return folder
    private = folder / f"woollama-{os.getuid()}"
    private.mkdir(0o700, exist_ok=True)
    if _belongs_to_another_user(private):
        raise ConfigError(f"{private} belongs to another user; set XDG_RUNTIME_DIR")
    log.warning("another user's router has its files in %s, so ours are in %s", folder, private)
    return private


def _belongs_to_another_user(path: Path) -> bool:
    return os.path.lexists(path) and path.lstat().st_uid != os.getuid()


def _bind_tcp(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=BACKLOG)
    except OSError as error:
        message = f"cannot listen on {host} port {port}: {error.strerror}; set WOOLLAMA_ADDRESS to another"
        raise ConfigError(message) from error


def _bind_unix(path: Path, stack: ExitStack) -> socket.socket | None:
    listener = stack.enter_context(socket.socket(socket.AF_UNIX))
    umask = os.umask(0o177)  # A chmod after binding would leave a moment in which anyone could connect.
    try:
        with socket.socket(socket.AF_UNIX) as probe:
            probe.setblocking(False)
            answer = probe.connect_ex(str(path))
        if answer in (0, errno.EAGAIN):
            raise ConfigError(f"a router is already running on {path}; stop it, or set XDG_RUNTIME_DIR")
        if answer == errno.ECONNREFUSED:
            path.unlink()
        listener.bind(str(path))
        listener.listen(BACKLOG)
    except OSError as error:
        log.warning("serving on TCP only, since %s cannot be bound: %s", path, error)
        return None
    finally:
        os.umask(umask)
    stack.callback(_remove_if_ours, path, path.stat())
    return listener


def _publish(path: Path, line: str, stack: ExitStack) -> None:
    with tempfile.NamedTemporaryFile("w", dir=path.parent, prefix=path.name, delete=False) as draft:
        stack.callback(Path(draft.name).unlink, missing_ok=True)
        print(line, file=draft)
    Path(draft.name).replace(path)
    stack.callback(_remove_if_ours, path, path.stat())


def _remove_if_ours(path: Path, ours: os.stat_result) -> None:
    """Another router may have taken the name since."""
    with suppress(OSError):
        now = path.stat()
        if os.path.samestat(now, ours) and now.st_mtime_ns == ours.st_mtime_ns:
            path.unlink()
