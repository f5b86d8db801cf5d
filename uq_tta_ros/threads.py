"""Work that is done ahead of its reader."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Made = TypeVar("Made")


def ahead(
    make: Callable[[Item], Made], items: Iterable[Item], window: int, threads: int = 1
) -> Iterator[tuple[Item, "Future[Made]"]]:
    """Each item in order, with what is being made of it. At most `window` later ones have been started."""
    started: deque[tuple[Item, Future[Made]]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for item in items:
            started.append((item, pool.submit(make, item)))
            if len(started) > window:
                yield started.popleft()
    except Exception:
        yield from started  # what came before a fault in the items is still good
        raise
    else:
        yield from started
    finally:
        pool.shutdown(cancel_futures=True)
