"""The runtime's waits as coroutines of asyncio."""

import asyncio
import math
import os
from functools import partial
from typing import Any

from . import _errors, _native

# Once the interpreter is exiting, the runtime wakes nobody. A wait then ends by asking again.
_LONGEST_SLEEP = 1.0

_mailbox = _native.Mailbox()


def _replace_mailbox() -> None:
    global _mailbox
    _mailbox = _native.Mailbox()


if hasattr(os, "register_at_fork"):
    # The child lacks the thread that may have been about to deliver.
    os.register_at_fork(after_in_child=_replace_mailbox)


def _end(sleep: "asyncio.Future[None]") -> None:
    if not sleep.done():
        sleep.set_result(None)


def _wake(sleep: "asyncio.Future[None]", pending: _native.Pending) -> None:
    """Runs on a thread of the runtime."""
    try:
        sleep.get_loop().call_soon_threadsafe(_end, sleep)
    except RuntimeError:
        # The loop is closed, and a request that nobody takes up would hold later commands for ever.
        pending.cancel()


async def result(pending: _native.Pending, timeout: float | None) -> Any:
    """Waits for `pending`, and gives it up on any other end."""
    try:
        loop = asyncio.get_running_loop()
        deadline = loop.time() + (math.inf if timeout is None else timeout)
        while True:
            sleep: asyncio.Future[None] = loop.create_future()
            ready = pending.poll(_mailbox, partial(_wake, sleep, pending))
            if ready is not None:
                return ready[0]
            left = deadline - loop.time()
            if left <= 0:
                raise _errors.TimeoutError("the work did not finish in time")
            alarm = loop.call_later(min(left, _LONGEST_SLEEP), _end, sleep)
            try:
                await sleep
            finally:
                alarm.cancel()
    finally:
        pending.cancel()


async def nothing() -> None:
    """What `__aexit__` returns."""
