"""Running many independent tasks, on this machine's cores or on a Dask cluster, with the same results."""

import logging
import os
import platform
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from canwarden.errors import InputError, import_extra
from canwarden.progress import progress

Item = TypeVar("Item")
Result = TypeVar("Result")

_CONNECT_TIMEOUT_S = 10

_Notice = tuple[int, str]  # a level of `logging`, and a message
_Finished = tuple[int, Any, list[_Notice]]  # an item's index, its result or failure, and its notices

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Workers:
    """Where tasks run: on a Dask `scheduler`, or else in `jobs` local processes, by default one per core.

    A task is a module-level function, or a `partial` of one, and its item and result must pickle. Paths must
    be absolute, and lead to the same files on every worker.
    """

    scheduler: str | None = None
    jobs: int | None = None

    def map(
        self, task: Callable[[Item], Result], items: Sequence[Item], what: str
    ) -> list[Result | InputError]:
        """Each item's result, in order. Bad input fails its own item, with the error as its result."""
        results = dict(self.as_finished(task, items, what))
        return [results[index] for index in range(len(items))]

    def as_finished(
        self, task: Callable[[Item], Result], items: Sequence[Item], what: str
    ) -> Iterator[tuple[int, Result | InputError]]:
        """Each item's index and result as soon as it is ready, with progress shown under `what`."""
        if not items:
            return
        run = self._on_cluster if self.scheduler else self._locally
        said: set[_Notice] = set()
        with progress(what, total=len(items)) as advance:
            for index, result, notices in run(partial(_attempt, task, _this_process()), items):
                for notice in notices:
                    if notice not in said:
                        said.add(notice)
                        logger.log(*notice)
                advance(1)
                yield index, result

    def _locally(self, attempt: Callable[[int, Any], _Finished], items: Sequence[Any]) -> Iterator[_Finished]:
        import joblib

        jobs = min(self.jobs or joblib.cpu_count(), len(items))
        parallel = joblib.Parallel(jobs, return_as="generator_unordered", batch_size=1, max_nbytes=None)
        try:
            yield from parallel(joblib.delayed(attempt)(*pair) for pair in enumerate(items))
        except BrokenExecutor as error:
            raise InputError("a worker process died; if memory is short, run with fewer --jobs") from error

    def _on_cluster(
        self, attempt: Callable[[int, Any], _Finished], items: Sequence[Any]
    ) -> Iterator[_Finished]:
        distributed = import_extra("distributed", "cluster")
        try:
            client = distributed.Client(self.scheduler, timeout=_CONNECT_TIMEOUT_S, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"{self.scheduler}: no Dask scheduler answers there ({error})") from error
        with client:
            if not client.nthreads():
                logger.warning(f"{self.scheduler}: waiting for a worker to join")
            futures = {client.submit(attempt, *pair, pure=False): pair[0] for pair in enumerate(items)}
            for future in distributed.as_completed(futures, loop=client.loop):
                try:
                    yield future.result()
                except distributed.KilledWorker:
                    yield futures[future], InputError("every worker that took it died: is memory short?"), []
                except CancelledError as error:
                    raise InputError(f"{self.scheduler}: the scheduler went away") from error


def _attempt(task: Callable[[Any], Any], caller: str, index: int, item: Any) -> _Finished:
    """Run one task. In another process than the caller's, keep its notices for the caller to show."""
    keeper = _NoticeKeeper()
    if caller != _this_process():
        logging.getLogger("canwarden").addHandler(keeper)
    try:
        return index, task(item), keeper.notices
    except InputError as error:
        return index, InputError(str(error)), keeper.notices
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        return index, InputError(cause), keeper.notices
    finally:
        logging.getLogger("canwarden").removeHandler(keeper)


def _this_process() -> str:
    return f"{platform.node()}:{os.getpid()}"


class _NoticeKeeper(logging.Handler):
    """Keeps the notices of the thread that made it: a Dask worker runs several tasks at once."""

    def __init__(self) -> None:
        super().__init__()
        self.notices: list[_Notice] = []
        self._thread = threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread:
            self.notices.append((record.levelno, record.getMessage()))
