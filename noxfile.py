"""The project's jobs. `nox -l` lists them, and arguments after `--` go to the job's command."""

import os
import shlex
import shutil
from pathlib import Path

import nox

nox.options.default_venv_backend = "uv|virtualenv"
nox.options.reuse_venv = "yes"
nox.options.sessions = ["conformance"]
# Container images often set this, and every worker would then compile the SDKs and the cases anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

ROOT = Path(__file__).parent.resolve()


def install(session: nox.Session, extras: str = "dev") -> None:
    if session.venv_backend != "none":
        session.install("--editable", f"{ROOT}[{extras}]")


def suite(session: nox.Session, *arguments: str) -> None:
    """From the caller's folder and with the caller's PATH, so that a router's command means what it says."""
    program = shutil.which(
        "woollama-conformance", path=os.pathsep.join(session.bin_paths or os.get_exec_path())
    )
    with session.chdir(session.invoked_from):
        session.log(shlex.join(["woollama-conformance", *arguments]))
        # The PATH goes by name, since nox prints a command that fails.
        command = ["sh", "-c", 'PATH=$CALLERS_PATH exec "$0" "$@"', str(program), *arguments]
        session.run(*command, env={"CALLERS_PATH": os.environ["PATH"]}, external=True, log=False)


@nox.session
def conformance(session: nox.Session) -> None:
    """Judge the router that WOOLLAMA_TEST_CMD names, or the reference."""
    install(session)
    suite(session, "run", *session.posargs)


@nox.session
def live(session: nox.Session) -> None:
    """Judge that router on real Ollama, MCP tools and Claude Code. The first run downloads about 4 GB."""
    install(session, "live")
    suite(session, "live", "--install", *session.posargs)


@nox.session
def tests(session: nox.Session) -> None:
    """Run the project's own tests, then hold the reference to every clause."""
    install(session)
    session.env["WOOLLAMA_TEST_CMD"] = None
    # Many tests wait for a process, so there are more workers than cores.
    workers = [f"--numprocesses={(os.cpu_count() or 1) + 2}", "--dist=loadgroup"]
    session.run("pytest", "-q", *workers, *session.posargs, env={"GITHUB_STEP_SUMMARY": None})
    if not session.posargs:
        suite(session, "run", "--profile", "all", "--strict")


@nox.session
def browser(session: nox.Session) -> None:
    """Test the HTML report in the `chromium` on PATH."""
    install(session)
    if session.venv_backend != "none":
        session.install("playwright>=1.66,<2")
    session.run("pytest", "-q", "conformance/browser", *session.posargs)


@nox.session
def lint(session: nox.Session) -> None:
    """Check style, types and the direction of imports."""
    install(session)
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy")
    # One at a time, since each example server is a module named `server`.
    for example in ["examples/barge_in.py", "examples/gateways", *sorted(ROOT.glob("examples/*/server.py"))]:
        session.run("mypy", str(example))
    session.run("lint-imports")


@nox.session
def serve(session: nox.Session) -> None:
    """Run the reference router."""
    install(session)
    session.run("woollama-reference", *session.posargs)


@nox.session
def record(session: nox.Session) -> None:
    """Rewrite the goldens from the reference."""
    install(session)
    suite(session, "record", *session.posargs)


@nox.session
def captures(session: nox.Session) -> None:
    """Run the real clients through the reference, and rewrite the requests that the offline cases replay."""
    install(session)
    session.run("python", "-m", "woollama_conformance.live.capture")


@nox.session
def faults(session: nox.Session) -> None:
    """Plant bugs in the reference, and fail if the suite misses one."""
    install(session)
    session.run("python", "-m", "proof", "faults", *session.posargs)


@nox.session
def blind(session: nox.Session) -> None:
    """Count how many of an outsider's bugs the suite catches at the first try."""
    install(session)
    session.run("python", "-m", "proof", "blind", *session.posargs)


@nox.session
def gaps(session: nox.Session) -> None:
    """List the inputs that neither `run` nor `diff` gives the reference."""
    install(session)
    session.run("python", "-m", "proof", "gaps", *session.posargs)


@nox.session
def reach(session: nox.Session) -> None:
    """Measure the reference's branch coverage under the cases alone."""
    install(session)
    session.run("python", "-m", "proof", "reach", *session.posargs)


@nox.session
def mutants(session: nox.Session) -> None:
    """Mutate the reference that `reach` measured, and list the mutants that the suite misses."""
    install(session)
    session.run("python", "-m", "proof", "mutants", *session.posargs)


@nox.session
def variants(session: nox.Session) -> None:
    """Judge right routers that differ from the reference, and fail if the suite blames one."""
    install(session)
    session.run("python", "-m", "proof", "variants", *session.posargs)


@nox.session
def repeat(session: nox.Session) -> None:
    """Run the suite in ten random orders on busy cores, and fail if an outcome changes."""
    install(session)
    session.run("python", "-m", "proof", "repeat", *session.posargs)


@nox.session
def peers(session: nox.Session) -> None:
    """Hold other routers to their baselines. They are installed on first use."""
    install(session)
    session.run("python", "-m", "proof", "peers", *session.posargs)


@nox.session
def steady(session: nox.Session) -> None:
    """Put the reference through load, kills, a full disk, its limits and malformed requests."""
    install(session)
    session.run("python", "-m", "proof", "steady", *session.posargs)


@nox.session
def fuzz(session: nox.Session) -> None:
    """Fuzz every parser of the reference and the suite."""
    install(session)
    if session.venv_backend != "none":
        session.install("atheris>=3,<4")
    session.run("python", "-m", "proof", "fuzz", *session.posargs)


@nox.session
def bench(session: nox.Session) -> None:
    """Time the reference beside its peers, which are installed on first use."""
    install(session)
    session.run("python", "-m", "bench", *session.posargs)


@nox.session
def pace(session: nox.Session) -> None:
    """Measure how many actions a second the oracle plays on the reference."""
    install(session)
    session.run("python", "-m", "bench.oracle", *session.posargs)


@nox.session
def docs(session: nox.Session) -> None:
    """Rewrite the generated pages and schemas."""
    install(session)
    with (ROOT / "docs/contract.md").open("w") as page:
        session.run("woollama-conformance", "clauses", "--markdown", stdout=page)
    session.run("python", "-m", "woollama_conformance.reports.schemas")


@nox.session(reuse_venv=False)
def alone(session: nox.Session) -> None:
    """Install the router without the suite, and check that it works and brings no test tool with it."""
    session.install(f"git+{ROOT.as_uri()}#subdirectory=reference")
    session.chdir(session.create_tmp())
    session.run("python", str(ROOT / "reference/tests/installed_alone.py"))


@nox.session(reuse_venv=False)
@nox.parametrize("source", ["wheel", "git"], ids=["wheel", "git"])
def installed(session: nox.Session, source: str) -> None:
    """Install the project as users do, and run it in a folder whose own pytest configuration is hostile."""
    folder = Path(session.create_tmp()).resolve() / "a user's folder"
    shutil.rmtree(folder, ignore_errors=True)
    if source == "wheel":
        session.install("build")
        session.run("python", "-m", "build", "--wheel", "--outdir", str(folder), silent=True)
        session.install(*map(str, folder.glob("*.whl")))
    else:
        folder.mkdir()
        session.install(f"git+{ROOT.as_uri()}")
    (folder / "pytest.ini").write_text("[pytest]\naddopts = --no-such-option\n")
    (folder / "conftest.py").write_text("raise SystemExit('this conftest.py must not be loaded')\n")
    session.chdir(folder)
    env = {"PYTEST_ADDOPTS": "--no-such-option", "WOOLLAMA_TEST_CMD": None}
    claims = ["--profile", "chat", "--profile", "examples", "--strict"]
    # Each worker would compile the freshly installed libraries, so only one of the two runs has workers.
    session.run("woollama-conformance", "run", *claims, "-n", "2" if source == "wheel" else "0", env=env)
