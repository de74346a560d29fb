"""The Python side of host tasks and of awaited events."""

import traceback
from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

from . import Event

_SHORTEST_PAUSE, _LONGEST_PAUSE = 1e-4, 1e-2


def task(function: Callable[..., object]) -> Callable[..., str | None]:
    """`function` as the runtime calls it: it returns None, or the text of its exception.

    The exception itself is not kept. Its frames could hold the very buffers that it is stored in,
    a cycle that the garbage collector cannot see.
    """

    def run(*arrays: NDArray[Any]) -> str | None:
        try:
            result = function(*(array.view() for array in arrays))
            if hasattr(result, "cr_frame") and hasattr(result, "close"):
                result.close()
                raise TypeError("a host task cannot be an `async def` function")
        except BaseException as error:  # noqa: BLE001
            frames = error.__traceback__.tb_next if error.__traceback__ else None
            summary = "".join(traceback.format_exception_only(error))
            text = f"{summary}{''.join(traceback.format_tb(frames))}".rstrip()
            return text.encode(errors="backslashreplace").decode()
        return None

    return run


async def ended(event: Event) -> None:
    """Waits for `event` by polling, so that no device's thread ever waits for the GIL."""
    import asyncio

    pause = _SHORTEST_PAUSE
    while event.status in ("submitted", "running"):
        await asyncio.sleep(pause)
        pause = min(2 * pause, _LONGEST_PAUSE)
    event.wait()
