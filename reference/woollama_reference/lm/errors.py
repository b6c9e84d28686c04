"""What can go wrong in setting a model up, and in running it."""


class LmConfigError(ValueError):
    """A tool was declared wrongly. Raised when it is configured, never during a generation."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


class LmError(Exception):
    """A generation failed. No provider's own exception type gets past an adapter."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind
        self.message = message
