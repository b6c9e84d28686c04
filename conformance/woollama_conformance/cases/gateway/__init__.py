"""Cases that any OpenAI-compatible gateway must pass."""
