"""The names that users of dpctl know."""

import time
from collections.abc import Iterable
from typing import NamedTuple

from . import Context, Device, Event, Platform, Queue, devices
from ._errors import InvalidError, InvalidTypeError, NoDeviceError

__all__ = [
    "SyclContext",
    "SyclDevice",
    "SyclDeviceCreationError",
    "SyclEvent",
    "SyclPlatform",
    "SyclQueue",
    "SyclTimer",
    "get_device_cached_queue",
    "get_devices",
    "get_num_devices",
    "get_platforms",
    "has_cpu_devices",
    "has_gpu_devices",
    "lsplatform",
    "select_cpu_device",
    "select_default_device",
    "select_device_with_aspects",
    "select_gpu_device",
]

SyclContext = Context
SyclDevice = Device
SyclDeviceCreationError = NoDeviceError
SyclEvent = Event
SyclPlatform = Platform
SyclQueue = Queue

_BACKENDS = ("all", "vulkan", "metal", "dx12", "gl", "host")
_DEVICE_TYPES = ("all", "gpu", "cpu")


def get_devices(backend: str = "all", device_type: str = "all") -> list[Device]:
    """The visible devices of a backend such as "vulkan" and of the type "gpu" or "cpu"."""
    for given, known in ((backend, _BACKENDS), (device_type, _DEVICE_TYPES)):
        if given not in known:
            raise InvalidError(f"{given!r} is none of {', '.join(known)}")
    return [
        device
        for device in devices()
        if backend in ("all", device.backend) and device_type in ("all", device.device_type)
    ]


def get_num_devices(backend: str = "all", device_type: str = "all") -> int:
    """The length of `get_devices`."""
    return len(get_devices(backend, device_type))


def get_platforms() -> list[Platform]:
    """The platforms that have a visible device."""
    return list(dict.fromkeys(device.sycl_platform for device in devices()))


def has_cpu_devices() -> bool:
    """Whether the built-in CPU device or a software driver is visible."""
    return get_num_devices(device_type="cpu") > 0


def has_gpu_devices() -> bool:
    """Whether a GPU is visible."""
    return get_num_devices(device_type="gpu") > 0


def select_default_device() -> Device:
    """The same as `Device()`: the best GPU, or else the CPU device."""
    return Device()


def select_cpu_device() -> Device:
    """The same as `Device("cpu")`."""
    return Device("cpu")


def select_gpu_device() -> Device:
    """The same as `Device("gpu")`."""
    return Device("gpu")


def _has(device: Device, aspect: str) -> bool:
    return device.device_type == aspect if aspect in ("cpu", "gpu") else device.has(aspect)


def select_device_with_aspects(
    required_aspects: str | Iterable[str], excluded_aspects: str | Iterable[str] | None = None
) -> Device:
    """The best device with all of some aspects and none of others; "cpu" and "gpu" count too."""
    required, excluded = (
        [aspects] if isinstance(aspects, str) else list(aspects)
        for aspects in (required_aspects, excluded_aspects or ())
    )
    wanted = [True] * len(required) + [False] * len(excluded)
    for device in devices():
        if [_has(device, aspect) for aspect in required + excluded] == wanted:
            return device
    found = "; ".join(f"{device} has {device.aspects}" for device in devices())
    raise NoDeviceError(f"no device has {required} and lacks {excluded}: {found}")


def get_device_cached_queue(key: Device | str) -> Queue:
    """The queue of the arrays that were given only this device."""
    return Device(key).sycl_queue


def describe(device: Device) -> None:
    """Prints the names, aspects and limits of `device`."""
    facts: dict[str, object] = {
        "name": device.name,
        "filter_string": device.filter_string,
        "vendor": device.vendor,
        "driver_version": device.driver_version,
        "aspects": ", ".join(device.aspects),
        **device.limits,
    }
    for name, value in facts.items():
        print(f"    {name:<24}{value}")


def lsplatform(verbosity: int = 0) -> None:
    """Prints the platforms; at `verbosity` 1 with their devices, and at 2 with all about those."""
    if verbosity not in (0, 1, 2):
        raise InvalidError(f"verbosity is 0, 1 or 2, not {verbosity!r}")
    for platform in get_platforms():
        print(platform.name)
        for device in platform.get_devices() if verbosity else ():
            print(f"  {device.name} [{device}]")
            if verbosity == 2:
                describe(device)


class Durations(NamedTuple):
    """The time on the host's clock and on the device's."""

    host_dt: float
    device_dt: float


class SyclTimer:
    """Times what `with timer(queue):` submits to a profiling queue, between two barriers.

    `time_scale` multiplies the seconds.
    """

    def __init__(self, *, time_scale: float = 1) -> None:
        self._time_scale = time_scale
        self._queue: Queue | None = None
        self._open: list[tuple[Queue, Event, float]] = []
        self._spans: list[tuple[Event, Event, float]] = []

    def __call__(self, queue: Queue) -> "SyclTimer":
        """Chooses the queue for the next `with` block."""
        if not isinstance(queue, Queue):
            raise InvalidTypeError(f"expected a Queue, not {type(queue).__name__}")
        if not queue.is_profiling:
            raise InvalidError("a timer needs a queue that was made with profiling=True")
        self._queue = queue
        return self

    def __enter__(self) -> "SyclTimer":  # noqa: PYI034
        if self._queue is None:
            raise InvalidError("the timer has no queue; write `with timer(queue)`")
        self._open.append((self._queue, self._queue.barrier(), time.perf_counter()))
        return self

    def __exit__(self, *exception: object) -> None:
        queue, first, start = self._open.pop()
        self._spans.append((first, queue.barrier(), time.perf_counter() - start))

    @property
    def dt(self) -> Durations:
        """Waits for the timed commands, and sums the host's and the device's time over all uses."""
        host = sum(seconds for _, _, seconds in self._spans)
        device = sum(last.profile().start - first.profile().end for first, last, _ in self._spans)
        return Durations(host * self._time_scale, device * 1e-9 * self._time_scale)

    def __repr__(self) -> str:
        return f"<wycl.SyclTimer used {len(self._spans)} times>"
