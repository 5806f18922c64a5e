"""Helper processes that end with this one, and do not run the caller's script again."""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from loky import ProcessPoolExecutor


@contextmanager
def helpers(count: int) -> Iterator[ProcessPoolExecutor]:
    # loky takes a helper that has grown by 300 MB to be leaking, and replaces it. Ours keep pictures on purpose.
    environment = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"}
    pool = ProcessPoolExecutor(count, initializer=_follow, initargs=(os.getpid(),), env=environment)
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


def _follow(parent: int) -> None:
    """Ctrl-C is the parent's to handle. If that is killed, its helpers must let go of its folders."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    # loky makes its own way of starting processes the default, which a loader's workers cannot use.
    multiprocessing.set_start_method(None, force=True)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
