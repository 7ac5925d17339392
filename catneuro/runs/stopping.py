"""Ending a command within three seconds of Ctrl-C or SIGTERM, whatever it is doing.

Python raises KeyboardInterrupt only between bytecodes, and then waits for its threads.
A compile keeps it waiting for far longer. Since a run folder is sound at every moment,
the process can simply end.
"""

import os
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

INTERRUPTED_STATUS = 130

_GRACE_S = 0.5  # for the command to unwind by itself
_LEFT = b"\0"

_callbacks: ContextVar[list[Callable[[], object]]] = ContextVar("callbacks")


def before_stopping(callback: Callable[[], object]) -> None:
    """Have `stopping_promptly` call this, from its own thread, before it exits."""
    _callbacks.get([]).append(callback)


def _watch(signals: socket.socket, callbacks: list[Callable[[], object]]) -> None:
    while (heard := signals.recv(1))[0] not in (signal.SIGINT, signal.SIGTERM):
        if heard == _LEFT:
            return
    try:
        signals.settimeout(_GRACE_S)
        with suppress(TimeoutError):
            while signals.recv(1) != _LEFT:
                pass
        for callback in callbacks:
            callback()
    finally:
        os._exit(INTERRUPTED_STATUS)


@contextmanager
def stopping_promptly() -> Iterator[None]:
    """For the main thread of a command.

    Signals reach the watching thread by a socket, even in a native call.
    """
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    token = _callbacks.set([])
    watcher = threading.Thread(
        target=_watch,
        args=(reader, _callbacks.get()),
        name="catneuro-signals",
        daemon=True,
    )
    watcher.start()
    earlier = signal.set_wakeup_fd(writer.fileno())
    with reader, writer:
        try:
            yield
        finally:
            signal.set_wakeup_fd(earlier)
            _callbacks.reset(token)
            writer.send(_LEFT)
            watcher.join()
