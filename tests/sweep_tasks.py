"""Tasks that misbehave on cue, for other processes to import. The rate is the cue."""

import os
import signal
from pathlib import Path

import livestock_vision as lv

RAISES, DIES, DIES_ONCE = 0.011, 0.012, 0.013


class Moody(lv.DetectionTask):
    def on_train_epoch_start(self):
        rate, notes = self.recipe.optimizer.lr, Path(os.environ["SWEEP_NOTES"])
        with (notes / "epochs").open("a") as file:
            print(rate, self.current_epoch, os.environ.get("NODE", "here"), file=file)
        if rate == RAISES:
            raise MemoryError("no room")
        if rate == DIES or (rate == DIES_ONCE and self.current_epoch == 1 and not (notes / "died").exists()):
            (notes / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)


class Witness(lv.DetectionTask):
    """Records what each process scored."""

    def on_validation_epoch_end(self):
        own = sorted(self._predictions)
        super().on_validation_epoch_end()
        with (Path(os.environ["SWEEP_NOTES"]) / f"rank-{self.global_rank}").open("w") as file:
            print([own, self.val_scores, sum(weight.sum().item() for weight in self.parameters())], file=file)
