"""The threads behind `run_async`.

They end when no job is left, and the interpreter waits for them at its exit. ThreadPoolExecutor
would refuse jobs from the moment that the main thread ends, though other threads go on.
"""

import collections
import os
import threading
import traceback
from collections.abc import Callable

MOST_THREADS = min(32, (os.cpu_count() or 1) + 4)  # A callback may wait for something.


class Workers:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._jobs: collections.deque[Callable[[], object]] = collections.deque()
        self._lock, self._count = threading.Lock(), 0

    def submit(self, job: Callable[[], object]) -> None:
        with self._lock:
            if self._count < MOST_THREADS:
                threading.Thread(target=self._work, name="weftnn", daemon=False).start()
                self._count += 1
            self._jobs.append(job)

    def _next_job(self) -> Callable[[], object] | None:
        with self._lock:
            if self._jobs:
                return self._jobs.popleft()
            self._count -= 1
            return None

    def _work(self) -> None:
        while job := self._next_job():
            try:
                job()
            except BaseException:
                traceback.print_exc()  # No caller is left to raise it to.


workers = Workers()
os.register_at_fork(after_in_child=workers.reset)
