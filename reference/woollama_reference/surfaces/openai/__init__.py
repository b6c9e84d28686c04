"""OpenAI's API: models, chat, responses and conversations."""
