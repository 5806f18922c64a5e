"""Where trials are trained. By default that is one other process, so that a crash costs only its trial."""

import re
from contextlib import ExitStack
from typing import Protocol

from loky.process_executor import ProcessPoolExecutor, TerminatedWorkerError

from livestock_vision.data.dataset import Dataset
from livestock_vision.sweeps.work import Job, Outcome, work
from livestock_vision.training.processes import helpers

_held: list[Dataset] = []


class Pool(Protocol):
    slots: int
    """How many trials it trains at once."""

    def run(self, job: Job) -> Outcome:
        """Blocks until the trial's folder has the result. Up to `slots` threads may call it."""

    def close(self) -> None: ...


class LocalPool:
    slots = 1

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._stack = ExitStack()
        self._worker: ProcessPoolExecutor | None = None

    def run(self, job: Job) -> Outcome:
        try:
            if self._worker is None:
                self._worker = self._stack.enter_context(helpers(1))
                self._worker.submit(_hold, self._dataset).result()
            outcome: Outcome = self._worker.submit(_work_on_held, job).result()
        except TerminatedWorkerError as error:
            codes = re.search(r"exit codes of the workers are \{(.*?)\}", str(error))
            outcome = Outcome(
                {}, cause=f"its process died{f' with {codes[1]}' if codes else ''}, perhaps out of memory"
            )
        # A device may be unusable after an error.
        if outcome.cause.startswith(("its process", "AcceleratorError", "OutOfMemoryError", "MemoryError")):
            self.close()
        return outcome

    def close(self) -> None:
        self._stack.close()
        self._worker = None


def _hold(dataset: Dataset) -> None:
    _held.append(dataset)


def _work_on_held(job: Job) -> Outcome:
    return work(job, _held[0])
