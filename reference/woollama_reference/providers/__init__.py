"""Talks to the model providers: over HTTP, as a relay or as a LanguageModel, and to Claude Code."""
