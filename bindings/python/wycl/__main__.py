"""The command `wycl`."""

import signal
import sys

from . import _command


def main() -> int:
    """Runs the command with the arguments of the process, and returns its exit status."""
    # Python's own handler would act only once the command has returned.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _command(["wycl", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
