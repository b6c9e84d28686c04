"""What the readers of all dialects have in common."""

from abc import ABC, abstractmethod

from woollama_fixtures.outcomes import Outcome

from .reply import Reply


class ModelReply(Reply, ABC):
    """A reply that holds a model's answer."""

    @property
    @abstractmethod
    def text_so_far(self) -> str:
        """Return the text that a stream has delivered so far, without waiting for more."""

    @property
    @abstractmethod
    def result(self) -> Outcome:
        """Return the whole reply in the neutral form. A failure is a result too."""

    def wait_for_text(self, text: str) -> None:
        self.wait_until(f"{text!r} to reach the client", lambda: text in self.text_so_far)
        if text not in self.text_so_far:
            raise AssertionError(f"the reply ended before {text!r}: {self.summary}")
