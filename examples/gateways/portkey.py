"""Starts the Portkey gateway for the suite: python portkey.py [PATH/TO/gateway]"""

import json
import os
from pathlib import Path

import harness

program, (host, port), models = harness.program("gateway"), harness.address(), harness.models()

config = {
    "strategy": {
        "mode": "conditional",
        "conditions": [{"query": {"params.model": {"$eq": model.id}}, "then": model.id} for model in models],
    },
    "targets": [
        {
            "name": model.id,
            "provider": "openai",
            "custom_host": model.base_url,
            "api_key": model.key,
            "override_params": {"model": model.name},
        }
        for model in models
    ],
}

preload = Path(__file__).resolve().with_suffix(".mjs").as_uri()
arguments = ["node", "--import", preload, program, f"--port={port}", "--headless"]
os.execvpe("node", arguments, os.environ | {"LAUNCHER_HOST": host, "LAUNCHER_CONFIG": json.dumps(config)})
