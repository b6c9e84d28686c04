"""The environment of a launched router, which cuts it off from the user's files, keys and network."""

import os
import site
from pathlib import Path

INHERITED = ("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "JAVA_HOME", "PYTHONPATH", "RUSTUP_HOME", "CARGO_HOME")
"""The caller's variables that a router inherits, because they help it find programs and libraries."""
TRUSTED = Path(__file__).with_name("nobody.pem")
"""An offline router needs no real certificates, and loading them can take a sixth of its start."""


class Folders:
    """The empty folders that one router may write to."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.home, self.config_dir, self.state_dir, self.runtime_dir, self.temp_dir, self.bin_dir = (
            self.mkdir(name) for name in ("home", "config", "state", "run", "tmp", "bin")
        )
        self.address_file = self.runtime_dir / "woollama.addr"
        self.socket_file = self.runtime_dir / "woollama.sock"

    def mkdir(self, name: str) -> Path:
        (path := self.folder / name).mkdir(parents=True, exist_ok=True)
        return path

    def write(self, name: str, content: str | bytes) -> None:
        """Replace one config file."""
        (self.config_dir / name).write_bytes(content.encode() if isinstance(content, str) else content)


def hermetic_environment(folders: Folders, proxy_url: str) -> dict[str, str]:
    """Return the variables that every gateway gets. The proxy refuses all that is sent to it."""
    claude = folders.bin_dir / "claude"
    claude.write_text("#!/bin/sh\necho 'this case has no claude' >&2\nexit 1\n")
    claude.chmod(0o755)
    proxies = dict.fromkeys(["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"], proxy_url)
    proxies["NO_PROXY"] = "127.0.0.1,localhost,::1"
    return {
        **{name: os.environ[name] for name in INHERITED if name in os.environ},
        **proxies,
        **{name.lower(): value for name, value in proxies.items()},
        "PATH": os.pathsep.join([str(folders.bin_dir), *os.get_exec_path()]),
        "PYTHONUSERBASE": site.getuserbase(),
        "SSL_CERT_FILE": str(TRUSTED),
        "LANG": "C.UTF-8",
        "HOME": str(folders.home),
        "TMPDIR": str(folders.temp_dir),
        "XDG_RUNTIME_DIR": str(folders.runtime_dir),
        "ANTHROPIC_BASE_URL": proxy_url,
    }
