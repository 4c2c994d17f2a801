"""What the command may do, as the process is its own. The library does none of it in a user's process."""

import atexit
import gc
import signal
import sys
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any


class _WithoutFrames(PathFinder):
    """Arrow imports pandas, and ADBC polars too, just in case they are handed a frame. No command ever holds one."""

    @classmethod
    def find_spec(cls, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        hidden = fullname in ("pandas", "polars") and "pyspark" not in sys.modules  # Spark insists on pandas.
        return None if hidden else super().find_spec(fullname, path, target)


def tidy_up_when_stopped() -> None:
    """SIGTERM and SIGHUP unwind as Ctrl-C does, which removes unfinished files and tables. A second one kills."""

    def stop(number: int, _: Any) -> None:
        signal.signal(number, signal.SIG_DFL)
        sys.exit(128 + number)

    for number in signal.Signals:
        if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) == signal.SIG_DFL:  # Not under nohup.
            signal.signal(number, stop)


def take_shortcuts() -> None:
    sys.meta_path[:] = [_WithoutFrames if finder is PathFinder else finder for finder in sys.meta_path]
    # Imports and the compiler make a great many objects that stay. Searching them for cycles, now or at exit, is waste.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
