"""A thread pool that lives as long as one fit or one prediction.

numba's own `parallel=True` is not safe after a fork or under two callers, so kernels release the
GIL instead, and run here. Work is always cut by the data's size, never by the number of threads,
which therefore cannot change a result.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Self, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def allowed_cores() -> int:
    """By affinity, and by the CPU quota of a container."""
    import joblib

    return joblib.cpu_count()


def spans(total: int, size: int) -> list[tuple[int, int]]:
    """Start and stop of consecutive pieces of at most `size`."""
    return [(start, min(start + size, total)) for start in range(0, total, size)]


class Threads:
    """`n_jobs` as in scikit-learn, but None means all allowed cores."""

    def __init__(self, n_jobs: int | None = None) -> None:
        wanted = n_jobs or -1
        self.count = min(wanted, 256) if wanted > 0 else max(1, allowed_cores() + 1 + wanted)
        self.stopping = threading.Event()  # Long tasks look at this, so that Ctrl-C is quick.
        self._pool = ThreadPoolExecutor(max(1, self.count - 1))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        self.stopping.set()
        self._pool.shutdown(cancel_futures=True)
        while isinstance(error, SystemError):  # What numba makes of a Ctrl-C while a kernel returns.
            error = error.__cause__
            if isinstance(error, KeyboardInterrupt):
                raise error from None

    def map(self, work: Callable[[Item], Result], items: Sequence[Item], worth: bool = True) -> list[Result]:
        """`work` on each item, in order. Pass `worth=False` for jobs too short to hand over."""
        if self.count == 1 or len(items) < 2 or not worth:
            return [work(item) for item in items]
        results: dict[int, Result] = {}
        failures: dict[int, Exception] = {}
        queue = iter(range(len(items)))

        def drain() -> None:
            for index in queue:
                try:
                    results[index] = work(items[index])
                except Exception as failure:
                    failures[index] = failure
                if failures or self.stopping.is_set():
                    return

        # The caller works too: it is awake already, and a helper takes a while to wake.
        helpers = [self._pool.submit(drain) for _ in range(min(self.count, len(items)) - 1)]
        drain()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
        if failures:
            raise failures[min(failures)]
        return [results[index] for index in range(len(items))]
