"""The Claude Code CLI as a model."""
