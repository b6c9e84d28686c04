"""Starts the LiteLLM proxy for the suite: python litellm.py [PATH/TO/litellm]"""

import json
import os
import tempfile

import harness

program, (host, port), models = harness.program("litellm"), harness.address(), harness.models()
keys = {f"PROVIDER_KEY_{number}": model.key for number, model in enumerate(models)}

config = {
    "model_list": [
        {
            "model_name": model.id,
            "litellm_params": {
                "model": f"openai/{model.name}",
                "api_base": model.base_url,
                "api_key": f"os.environ/{variable}",
                "max_retries": 0,
            },
        }
        for model, variable in zip(models, keys, strict=True)
    ],
    # Otherwise the failures that one case scripts would take the model away from the next.
    "router_settings": {"num_retries": 0, "disable_cooldowns": True},
    # LiteLLM's switch for local development. The suite's client sends no key.
    "general_settings": {"dangerously_permit_weak_or_unset_master_key": True},
}

# JSON is YAML. The harness removes TMPDIR afterwards.
with tempfile.NamedTemporaryFile("w", suffix=".yaml", delete=False) as file:
    json.dump(config, file)

offline = {"LITELLM_LOCAL_MODEL_COST_MAP": "True"}
# In any other mode LiteLLM loads the nearest .env file, which may hold real keys.
no_dotenv = {"LITELLM_MODE": "PRODUCTION"}
arguments = [program, "--config", file.name, "--host", host, "--port", port]
os.execve(program, arguments, os.environ | keys | offline | no_dotenv)
