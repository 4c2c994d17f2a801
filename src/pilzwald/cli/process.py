"""What the command may do, as the process is its own. The library does none of it in a user's process."""

import atexit
import gc
import signal
import sys
from typing import Any


def tidy_up_when_stopped() -> None:
    """SIGTERM and SIGHUP unwind as Ctrl-C does, which removes unfinished files and tables. A second one kills."""

    def stop(number: int, _: Any) -> None:
        signal.signal(number, signal.SIG_DFL)
        sys.exit(128 + number)

    for number in signal.Signals:
        if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) == signal.SIG_DFL:  # Not under nohup.
            signal.signal(number, stop)


def collect_garbage_rarely() -> None:
    """Imports and the compiler make many objects that stay. Searching them for cycles, now or at exit, is waste."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
