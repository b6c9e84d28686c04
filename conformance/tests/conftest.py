import json
import subprocess
import sys

import pytest

# Some tests import cases, and others then run the plugin, which warns if it cannot rewrite those cases.
pytest.register_assert_rewrite("woollama_conformance.cases")

COLLECT = """
import json, sys
from woollama_conformance import live
from woollama_conformance.contract.claim import Claim
from woollama_conformance.plugin.ids import case_id
from woollama_conformance.plugin.plan import Plan
from woollama_conformance.runner import CASES, Run, launching

class Collector(Run):
    def pytest_itemcollected(self, item):
        marker = item.get_closest_marker("clause")
        found.append({
            "id": item.nodeid,
            "public_id": case_id(item),
            "file": str(item.path),
            "clause": marker and marker.args[0],
            "golden": "golden" in item.fixturenames,
        })

found = []
with launching("unused") as launch:
    for folder in CASES, live.FOLDER:
        Collector(Plan(launch=launch, claim=Claim())).execute(options=["--collect-only"], folder=folder)
json.dump(found, sys.stdout)
"""


@pytest.fixture(scope="session")
def cases():
    """Describe every case of the suite, both offline and live."""
    return json.loads(subprocess.run([sys.executable, "-c", COLLECT], capture_output=True, check=True).stdout)


def pytest_itemcollected(item):
    """Keep the tests that need `cases` on one worker, so that the cases are collected once."""
    if "cases" in item.fixturenames:
        item.add_marker(pytest.mark.xdist_group("cases"))
