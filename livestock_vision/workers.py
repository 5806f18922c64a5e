"""Work on a stream of frames, on every core and in order."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import cv2

from livestock_vision.errors import Faults, FileError

Job = TypeVar("Job")
Result = TypeVar("Result")

CORES = cv2.getNumberOfCPUs()
"""Those that this process may use, by its affinity and its container's quota."""
WORKERS = min(CORES, 8)
"""How many run a network at once. More would only wait for Python's lock."""
_THREADS = 2 * WORKERS
"""A thread that waits for Python's lock would leave its core idle, a fifth of the time."""
_WAITING = 2 * _THREADS
_this_thread = threading.local()


def in_worker() -> bool:
    """Whether this thread shares the cores with other workers."""
    return hasattr(_this_thread, "works")


def in_order(work: Callable[[Job], Result], jobs: Iterable[Job], threads: int = _THREADS) -> Iterator[Result]:
    """Like `map`. The caller's thread draws the jobs and takes the results while the workers go on.

    A whole frame for each core is quicker than one frame shared among them. Only a few jobs are drawn ahead.
    """
    pool = ThreadPoolExecutor(threads, initializer=setattr, initargs=(_this_thread, "works", True))
    waiting: deque[Future[Result]] = deque()
    try:
        for future in _submitted(pool, work, jobs):
            waiting.append(future)
            while waiting and (waiting[0].done() or len(waiting) >= _WAITING):
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def that_succeed(work: Callable[[Job], Result], jobs: Iterable[Job], faults: Faults) -> Iterator[Result]:
    """`in_order`, with each job's `FileError` added to `faults` instead."""

    def attempt(job: Job) -> Result | FileError:
        try:
            return work(job)
        except FileError as fault:
            return fault

    for result in in_order(attempt, jobs):
        if isinstance(result, FileError):
            faults.append(result)
        else:
            yield result


def _submitted(
    pool: ThreadPoolExecutor, work: Callable[[Job], Result], jobs: Iterable[Job]
) -> Iterator[Future[Result]]:
    """If the source of jobs fails, its error takes its turn behind the jobs that it gave."""
    try:
        for job in jobs:
            yield pool.submit(work, job)
    except Exception as error:
        failure: Future[Result] = Future()
        failure.set_exception(error)
        yield failure
