"""The Python side of host tasks."""

import traceback
from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray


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
