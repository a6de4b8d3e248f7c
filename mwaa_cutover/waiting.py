"""Waiting and working in threads, in a way that Ctrl-C can always cut short."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import cast

_local = threading.local()


class AbandonedError(BaseException):
    """Ends a worker thread whose result is no longer wanted. Like an interrupt, it passes `except Exception`."""


def pause(seconds: float) -> None:
    if _abandoned().wait(seconds):
        raise AbandonedError


def in_parallel[Item, Result](work: Callable[[Item], Result], items: Iterable[Item], at_once: int = 8) -> list[Result]:
    """When this returns or raises, no thread is still at work, so no late write can follow the caller's next step."""
    is_outermost = not hasattr(_local, "abandoned")
    abandoned = _abandoned()

    def run(item: Item) -> Result:
        _local.abandoned = abandoned
        pause(0)
        return work(item)

    with ThreadPoolExecutor(at_once) as pool:
        try:
            futures = [pool.submit(run, item) for item in items]
            for future in as_completed(futures):
                future.result()
        except BaseException:
            if is_outermost:
                abandoned.set()
            raise
    return [future.result() for future in futures]


def together[One, Other](one: Callable[[], One], other: Callable[[], Other]) -> tuple[One, Other]:
    first, second = in_parallel(lambda work: work(), [one, other])
    return cast("One", first), cast("Other", second)


def _abandoned() -> threading.Event:
    return getattr(_local, "abandoned", None) or threading.Event()
