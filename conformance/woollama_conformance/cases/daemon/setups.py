"""Configs that cases in several files share, so that one router serves them all."""

from ...oracle.play.stage import set_up
from ...oracle.scenario import World
from ...oracle.servers import Server
from ...target import KEY, Config, Sandbox, recipe

CLOUD_KEYS = {
    "ANTHROPIC_API_KEY": "key-of-anthropic",
    "OPENAI_API_KEY": "key-of-openai",
    "GROQ_API_KEY": "key-of-groq",
    "TOGETHER_API_KEY": "key-of-together",
    "OPENROUTER_API_KEY": "key-of-openrouter",
}
TOKEN = "token-9d41c0ffee"
LISTED_ORIGIN = "app://notes.invalid"
ORIGINS = (
    f"https://chat.invalid/, {LISTED_ORIGIN},https://port.invalid:8443 HTTPS://Upper.invalid,"
    "http://localhost:*,http://[::1]:8080,vscode-webview://*,https://*.wild.invalid"
)


def guarded(sandbox: Sandbox) -> Config:
    return Config(env={"WOOLLAMA_TOKEN": TOKEN, "WOOLLAMA_ORIGINS": f"https://other.invalid,{LISTED_ORIGIN}"})


def reloadable(sandbox: Sandbox) -> Config:
    """Give a router whose cases replace its providers and recipes with a reload."""
    box = Server(tools={"ping": {"description": "The scripted tool box.ping"}}, transport="http")
    return set_up(World(servers={"box": box}, env=CLOUD_KEYS | {"WOOLLAMA_ORIGINS": ORIGINS}), sandbox)


def many_providers(sandbox: Sandbox) -> Config:
    found = {"discover": True, "models": ["static"]}
    sandbox.provider.catalogues |= {
        "ollama": ["small:latest", "org/big:7b"],
        "found": ["a", "static", "b"],
        "filtered": ["gpt-4", "gpt-45", "o1", "o12", "xgpt-4", "other"],
        "fake": ["hidden"],
    }
    return Config(
        providers={
            "found": found | {"api_key_env": "FAKE_API_KEY"},
            "filtered": found | {"model_patterns": ["gpt-*", "o?"]},
            "keyless": {"api_key_env": "UNSET_API_KEY"},
            "cleared": {"base_url": sandbox.provider.base_url("cleared") + "//"},
            "named": {"base_url": sandbox.provider.base_url("named").replace("127.0.0.1", "localhost")},
            "tuned": {"extra_body": {"top_k": 3}},
            "dead": {"base_url": f"http://{sandbox.free_address()}/v1"},
            "signed": {"base_url": f"{sandbox.provider.base_url('signed')}?key={KEY}"},
        },
        recipes={
            "plain": recipe(),
            "other": recipe(),
            "lost": recipe("nowhere/m"),
            "dead": recipe("dead/m"),
            "signed": recipe("signed/m"),
        },
        env=CLOUD_KEYS,
    )
