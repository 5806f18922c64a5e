"""One run on several devices of one machine, by Lightning's DDP.

Lightning would start the other processes by running the whole command again. Here they are handed the task, train
it, and write nothing.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import cloudpickle
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.strategies import DDPStrategy

from livestock_vision.console import console
from livestock_vision.training.processes import helpers


@dataclass(frozen=True)
class Rank:
    """One of `world` processes."""

    number: int = 0
    world: int = 1
    port: int = 0

    def arguments(self) -> dict[str, Any]:
        """For the Trainer. Inside a cluster's job, a run is still this machine's alone."""
        if self.world == 1:
            return {"plugins": [LightningEnvironment()]}
        # Frozen layers and spare heads get no gradient.
        strategy = DDPStrategy(find_unused_parameters=True)
        return {"plugins": [_Started(self)], "strategy": strategy, "use_distributed_sampler": False}


class _Started(LightningEnvironment):
    def __init__(self, rank: Rank) -> None:
        super().__init__()
        self._rank = rank

    @property
    def creates_processes_externally(self) -> bool:
        return True

    @property
    def main_address(self) -> str:
        return "127.0.0.1"

    @property
    def main_port(self) -> int:
        return self._rank.port

    def local_rank(self) -> int:
        return self._rank.number

    def node_rank(self) -> int:
        return 0


@contextmanager
def first_of(world: int, fit: Callable[[Rank], object]) -> Iterator[Rank]:
    """This process's rank, while the others run `fit`. The cores are shared among them."""
    if world == 1:
        yield Rank()
        return
    port, threads, work = LightningEnvironment().main_port, torch.get_num_threads(), cloudpickle.dumps(fit)
    share = max(1, threads // world)
    with helpers(world - 1) as pool:
        # A process that cannot load the task would leave this one waiting for it.
        pool.submit(_loads, work).result()
        others = [pool.submit(_join, work, Rank(number, world, port), share) for number in range(1, world)]
        torch.set_num_threads(share)
        try:
            yield Rank(0, world, port)
        except RuntimeError:
            # When another process fails, this one sees only a closed connection.
            for other in filter(lambda future: future.done(), others):
                other.result()
            raise
        finally:
            torch.set_num_threads(threads)
            _leave()


def _loads(work: bytes) -> None:
    cloudpickle.loads(work)


def _join(work: bytes, rank: Rank, threads: int) -> None:
    console.quiet = True
    torch.set_num_threads(threads)
    try:
        cloudpickle.loads(work)(rank)
    finally:
        _leave()


def _leave() -> None:
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()
