"""Other processes that score chunks: on this machine's cores, or on a Dask cluster."""

from __future__ import annotations

import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from time import monotonic
from typing import Any, TypeAlias

from pmdsl.core.errors import Error, Unsupported
from pmdsl.data.sheet import Chunk
from pmdsl.scoring.scorer import Scored, work

Results: TypeAlias = Generator[Scored, None, None]

_CONNECT_SECONDS, _IDLE_SECONDS = 10, 60
_POLL_SECONDS = 0.2


def on_cores(job: bytes, chunks: Iterable[Chunk], jobs: int, waiting: Callable[[], None]) -> Results:
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    pool = ProcessPoolExecutor(jobs, get_context("spawn"), _follow_parent)
    try:
        yield from _in_order((pool.submit(work, job, *chunk) for chunk in chunks), lambda: jobs, waiting)
    except BrokenExecutor:
        hint = 'it may have run out of memory; in a script, call `score` under `if __name__ == "__main__":`'
        raise Error("a worker process ended before its work was done", hint=hint) from None
    finally:
        # Before Python 3.14, a pool has no public way to stop work that has begun.
        for process in list(pool._processes.values()):
            process.kill()
        pool.shutdown(cancel_futures=True)


def on_cluster(job: bytes, chunks: Iterable[Chunk], address: str, waiting: Callable[[], None]) -> Results:
    distributed = dask()
    try:
        # A client that is given a malformed address waits, and then fails obscurely.
        distributed.comm.get_address_host_port(address)
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, NotImplementedError) as failure:
        hint = "give the address that `dask scheduler` prints, as in tcp://HOST:8786"
        raise Error(f"cannot reach a Dask scheduler at {address}: {failure}", hint=hint) from None
    try:
        # As a task's result, the job goes to each worker once, and outlives any of them.
        shared = client.submit(bytes, job, pure=False)
        futures = (client.submit(work, shared, *chunk, pure=False) for chunk in chunks)
        staffed = monotonic()

        def watching() -> None:
            nonlocal staffed
            waiting()
            if monotonic() > staffed + _CONNECT_SECONDS and client.nthreads():
                staffed = monotonic()
            if monotonic() > staffed + _IDLE_SECONDS:
                message = f"the cluster has had no worker for {_IDLE_SECONDS} s"
                raise Error(message, hint=f"start some with `dask worker {address}`")

        yield from _in_order(futures, lambda: len(client.nthreads()), watching)
    except Error:
        raise
    except Exception as failure:
        hint = "each worker needs this version of pmdsl, and the scheduler must stay up"
        raise Error(f"the cluster failed: {type(failure).__name__}: {failure}", hint=hint) from None
    finally:
        with suppress(Exception):
            client.close(timeout=1)


def dask() -> Any:
    try:
        import distributed
    except ImportError:
        raise Unsupported("`--cluster` needs Dask", hint='install it with `pip install "pmdsl[cluster]"`') from None
    return distributed


def _in_order(futures: Iterator[Any], workers: Callable[[], int], waiting: Callable[[], None]) -> Iterator[Scored]:
    """The results. A chunk is read only when few others are waiting, so that memory stays level."""
    pending: deque[Any] = deque()
    number = most = 0
    while True:
        if number % 16 == 0:
            most = 3 * workers() + 1
        while len(pending) < most and (future := next(futures, None)) is not None:
            pending.append(future)
        if not pending:
            return
        future, number = pending.popleft(), number + 1
        while not future.done():
            waiting()
            with suppress(TimeoutError):
                future.exception(_POLL_SECONDS)
        yield future.result()


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and end when it does."""
    from multiprocessing import parent_process

    def watch() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
