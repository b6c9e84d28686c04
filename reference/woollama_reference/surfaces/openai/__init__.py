"""OpenAI's API: chat, embeddings, images, responses and conversations."""
