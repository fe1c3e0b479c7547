"""A turn as an iterator."""

from typing import Self

from ._handles import when_collected
from ._results import Event, Result
from ._task import Task


class Stream:
    """Yields an `Event` for each token. The turn begins at the first step, and the session is busy until it ends.

    Closing the stream, or dropping it as a `break` does, cancels the turn.
    """

    def __init__(self, task: Task[Event, Result]) -> None:
        self._task = task
        when_collected(self, task.stop)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Event:
        event = None
        try:
            event = self._task.next_event()
        finally:
            if event is None:
                self.close()
        if event is None:
            raise StopIteration(self.result)  # Or, from there, the turn's error.
        return event

    @property
    def result(self) -> Result | None:
        """The turn's result, once it has ended. None before that, and if it never began."""
        outcome = self._task.outcome
        return outcome.result() if outcome.done() and not outcome.cancelled() else None

    def close(self) -> None:
        self._task.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
