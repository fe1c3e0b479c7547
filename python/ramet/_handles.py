"""Who keeps a C object alive.

Closing only drops a reference, as it does in C. Every call in progress holds one of its own, so no order of closing
and collecting, on any thread, frees what is in use.
"""

import weakref
from collections.abc import Callable
from ctypes import c_void_p
from typing import Self

from ._errors import Error, Status


def when_collected(owner: object, function: Callable[..., object], *arguments: object) -> Callable[[], object]:
    """Calls `function` when `owner` goes, or when the result is called. Not at exit, when threads may still run."""
    finalizer = weakref.finalize(owner, function, *arguments)
    finalizer.atexit = False
    return finalizer


class Handle:
    """A pointer that ctypes accepts as an argument, and that is given to `release` with its last reference."""

    def __init__(self, pointer: c_void_p, release: Callable[[c_void_p], object]) -> None:
        self._as_parameter_ = pointer
        when_collected(self, release, pointer)


class Resource:
    """An object that holds a handle until it is closed or collected."""

    _held: Handle | None = None

    @property
    def _handle(self) -> Handle:
        if (handle := self._held) is None:
            raise Error(Status.NOT_FOUND, f"the {type(self).__name__.lower()} is closed")
        return handle

    def close(self) -> None:
        """Lets go of it. Its memory is freed once all that was made from it is closed too."""
        self._held = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
