"""Work that goes on in the background while a test breaks things."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import Self

from harness.applications.daemon import Application


class Work:
    """Does steps 0, 1, 2 and so on, from before a `with` block until after it. None may fail."""

    def __init__(
        self, application: Application, step: Callable[[int], object], pause: float = 0.05
    ) -> None:
        self.done: list[int] = []
        self._application = application
        self._step = step
        self._pause = pause
        self._ended = Event()

    def __enter__(self) -> Self:
        pool = ThreadPoolExecutor(1)
        self._worker = pool.submit(self._run)
        pool.shutdown(wait=False)
        try:
            self.wait_for_more()
        except BaseException:
            self._ended.set()
            raise
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        try:
            if failure is None:
                self.wait_for_more()
        finally:
            self._ended.set()
        if failure is None:
            self._worker.result()

    def wait_for_more(self, steps: int = 3) -> None:
        goal = len(self.done) + steps
        self._application.wait_until(
            lambda: len(self.done) >= goal or self._worker.done(), f"{goal} steps of work"
        )
        if self._worker.done():
            self._worker.result()

    def _run(self) -> None:
        # The pause leaves the processor to the servers.
        while not self._ended.wait(self._pause):
            self._step(len(self.done))
            self.done.append(len(self.done))
