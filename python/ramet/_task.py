"""Long calls into the library.

Python runs a signal handler only on the main thread, and only outside C. So a long call gets a thread of its own, while
the caller waits where Ctrl-C can reach it. The call's callback hands each event to the caller and waits for an answer.
Thus the user's code runs on the user's thread, no exception has to cross C, and a call never gets ahead of its events.
"""

import atexit
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

EventT = TypeVar("EventT")
ResultT = TypeVar("ResultT")

_running: set["Task[Any, Any]"] = set()


class Task(Generic[EventT, ResultT]):
    """`work` is given a function that reports an event and tells whether to go on. `cancel` hurries it to its end."""

    def __init__(self, work: Callable[[Callable[[EventT], bool]], ResultT], cancel: Callable[[], object]) -> None:
        self.outcome: Future[ResultT] = Future()
        self._cancel = cancel
        self._events: SimpleQueue[EventT | None] = SimpleQueue()
        self._answers: SimpleQueue[bool] = SimpleQueue()
        self._stopped = False
        self._thread = threading.Thread(target=self._run, args=(work,), name="ramet", daemon=True)

    def _run(self, work: Callable[[Callable[[EventT], bool]], ResultT]) -> None:
        _running.add(self)
        try:
            if self.outcome.set_running_or_notify_cancel():
                self.outcome.set_result(work(self._report))
        except BaseException as error:
            self.outcome.set_exception(error)
        finally:
            _running.discard(self)
            self._events.put(None)

    def _report(self, event: EventT) -> bool:
        if self._stopped:
            return False
        self._events.put(event)
        return self._answers.get()

    def next_event(self, go_on: bool = True) -> EventT | None:
        """Starts the work, or answers its last event, and waits for another. None once the work has ended."""
        if self._stopped or self.outcome.done():
            return None
        if self._thread.ident is None:
            self._thread.start()
        else:
            self._answers.put(go_on)
        return self._events.get()

    def stop(self) -> None:
        """Ends the work, if it has not ended, and waits for that."""
        self._stopped = True
        self._answers.put(False)
        if self.outcome.cancel() or threading.current_thread() is self._thread:  # The collector runs on any thread.
            return
        while wait([self.outcome], timeout=0.01).not_done:
            self._cancel()  # Again and again, because it does nothing to a turn that has yet to begin.
        self._thread.join()

    def run(self, listener: Callable[[EventT], object] | None = None) -> ResultT:
        """Does all of the work. A listener's False is passed on; its exception, or Ctrl-C, stops the work."""
        try:
            go_on = True
            while (event := self.next_event(go_on)) is not None:
                go_on = listener is None or listener(event) is not False
        finally:
            self.stop()
        return self.outcome.result()


@atexit.register
def _stop_all() -> None:
    for task in list(_running):
        task.stop()
