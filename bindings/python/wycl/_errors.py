"""One exception class for each error code."""

import builtins as _builtins


class Error(Exception):
    """The base of wycl's exceptions."""

    #: The name of the error code, which is stable, unlike the message.
    code: str = ""
    #: The further asynchronous errors that a queue delivered together with this one.
    others: tuple["Error", ...] = ()

    __module__ = "wycl"

    def __init_subclass__(cls) -> None:
        if cls.__module__ == __name__:
            cls.__module__ = "wycl"
            cls.code = cls.code or cls.__name__.removesuffix("Error")


class InvalidError(Error, ValueError):
    """An argument or the state of an object does not allow the call."""


class InvalidTypeError(InvalidError, TypeError):
    """An argument has the wrong type or dtype."""


class InvalidOverflowError(InvalidError, OverflowError):
    """An integer does not fit its dtype."""


class InvalidAxisError(InvalidError, IndexError):
    """An array lacks the axis."""


class NdRangeError(Error, ValueError):
    """A launch range does not suit the kernel or the device."""


class KernelArgumentError(Error, TypeError):
    """The arguments of a launch do not match the kernel."""


class BuildError(Error):
    """WGSL text does not compile."""


# In the other order, its `__new__` would refuse it, and dask could not pass it on from a worker.
class MemoryAllocationError(MemoryError, Error):
    """The host or a device is out of memory."""


class FeatureNotSupportedError(Error, ValueError):
    """The device lacks something that the call needs."""


class KernelNotSupportedError(Error):
    """The device lacks something that the kernel needs."""


class RuntimeError(Error, _builtins.RuntimeError):
    """The driver, the system or wycl failed, or the checking mode found a fault in a kernel."""


class NoDeviceError(Error):
    """No device matches a selector."""


class OutOfRangeError(Error, IndexError):
    """An index lies outside its array."""


class NotReadyError(Error):
    """A call that does not wait would have had to."""


class TimeoutError(Error, _builtins.TimeoutError):
    """A timed wait ran out."""


class WouldDeadlockError(Error):
    """The wait could never end, because it depends on the waiting thread."""


class CancelledError(Error):
    """A user event was dropped or failed by the host."""


class HostTaskError(Error):
    """A host task raised an exception."""


class DependencyFailedError(Error):
    """An earlier command failed; `__cause__` says how."""


class DeviceLostError(Error):
    """The driver lost the device. `Device.recover()` opens it again."""


class DataLostError(Error):
    """The only copy of the data was on a lost device."""


class ForkedError(Error):
    """The object or the data stayed with the parent of this forked process."""
