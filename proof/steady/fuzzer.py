"""Fuzzes parsers with atheris. It must import them itself, so `fuzz` starts it as a process of its own."""

import io
import logging
import os
import re
import sys
import tempfile
from contextlib import redirect_stderr
from pathlib import Path
from random import Random

import atheris  # type: ignore[import-not-found, import-untyped, unused-ignore]

from .bad_json import mutated

with (
    atheris.instrument_imports(["woollama_reference", "woollama_conformance"]),
    redirect_stderr(io.StringIO()),
):
    from .parsers import PARSERS

LIMITS = ("-max_len=20000", "-timeout=20", "-rss_limit_mb=1024")


def mutate(data: bytes, max_size: int, seed: int) -> bytes:
    """Change an input.

    Half of the changes keep its JSON valid, since random bytes seldom get past a parser.
    """
    draw = Random(seed)
    return mutated(data, draw)[:max_size] if draw.random() < 0.5 else bytes(atheris.Mutate(data, max_size))


def log_of(name: str, *options: str) -> str:
    """Fuzz one parser and return the log. It runs in a fork, since libFuzzer ends its process."""
    with tempfile.TemporaryDirectory() as scratch, Path(scratch, "log").open("w+", errors="replace") as log:
        (corpus := Path(scratch, "corpus")).mkdir()
        for number, sample in enumerate(PARSERS[name].samples):
            (corpus / str(number)).write_bytes(sample)
        if not (child := os.fork()):
            tempfile.tempdir = scratch
            for stream in sys.stdout, sys.stderr:
                os.dup2(log.fileno(), stream.fileno())
            atheris.Setup(
                [name, str(corpus), *options, *LIMITS], PARSERS[name].accepts, custom_mutator=mutate
            )
            atheris.Fuzz()
        os.waitpid(child, 0)
        log.seek(0)
        return log.read()


def main(seconds: str, seed: str, out: str, *names: str) -> int:
    if unknown := set(names) - set(PARSERS):
        sys.exit(f"{', '.join(unknown)} is none of: {', '.join(PARSERS)}")
    logging.disable()
    failures = inputs = 0
    for name in names or PARSERS:
        log = log_of(name, f"-max_total_time={seconds}", f"-seed={seed}", f"-artifact_prefix={out}/{name}-")
        if last := re.search(r"#(\d+)\sDONE +cov: (\d+)", log):
            inputs += int(last[1])
            print(f"ok     {name}: {int(last[1]):,} inputs, {last[2]} edges", flush=True)
        else:
            failures += 1
            cause = log.rpartition("Uncaught Python exception")[2].partition("SUMMARY")[0]
            print(f"FAILED {name}\n{cause[-3000:]}", flush=True)
    print(f"{inputs:,} inputs; {failures} of {len(names or PARSERS)} parsers failed")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
