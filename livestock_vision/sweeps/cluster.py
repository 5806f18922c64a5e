"""Trials on a Ray cluster. Workers read the dataset themselves; a trial's folder travels to them and back."""

import tempfile
from dataclasses import replace
from pathlib import Path

from livestock_vision.console import console
from livestock_vision.data.dataset import Dataset
from livestock_vision.errors import InputError
from livestock_vision.files import replacing
from livestock_vision.sweeps.plan import SweepSettings
from livestock_vision.sweeps.trials import Trial
from livestock_vision.sweeps.work import Job, Outcome, work
from livestock_vision.training.recipes import RECIPE_FILE, recipe_text
from livestock_vision.training.run import fingerprint

try:
    import ray
except ImportError:
    raise InputError('sweep.address needs Ray: pip install "livestock-vision[ray]"') from None

Files = dict[str, bytes]
_RETRIES = 2
_held: dict[str, tuple[Dataset, tempfile.TemporaryDirectory[str]]] = {}


class ClusterPool:
    def __init__(self, dataset: Dataset, settings: SweepSettings) -> None:
        self._settings, self._ours = settings, not ray.is_initialized()
        if settings.address == "local":
            raise InputError("sweep.address names a running Ray cluster. For this machine alone, leave it out.")
        try:
            ray.init(settings.address, log_to_driver=False, logging_level="ERROR", ignore_reinit_error=True)
        except (ConnectionError, ValueError) as error:
            raise InputError(f"sweep.address: no Ray cluster answers at {settings.address} ({error}).") from error
        needs = {"CPU": settings.cpus} | ({"GPU": settings.gpus} if settings.gpus else {})
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        self.slots = sum(int(min(node.get(name, 0) // need for name, need in needs.items())) for node in nodes)
        if not self.slots:
            self.close()
            raise InputError(f"No node of the cluster has {settings.cpus} CPUs and {settings.gpus:g} GPUs for a trial.")
        self._dataset, self._key = ray.put(dataset), fingerprint(dataset)
        self._generated = dataset.generated
        options = {"num_cpus": settings.cpus, "num_gpus": settings.gpus, "max_retries": _RETRIES, "max_calls": 0}
        self._remote = ray.remote(**options)(_work_there)

    def run(self, job: Job) -> Outcome:
        run = job.trial.run
        try:
            answer = self._remote.remote(
                job, self._dataset, self._key, self._settings.workers_root, self._generated, _packed(run.path)
            )
            outcome, files = ray.get(answer)
        except ray.exceptions.RayError as error:
            return Outcome({}, cause=f"{type(error).__name__}: {' '.join(str(error).split())[-300:]}")
        # metrics.json marks a finished run, so it comes last.
        for name in sorted(files, key=run.metrics_file.name.__eq__):
            if not (path := run.path / name).resolve().is_relative_to(run.path):
                return Outcome({}, cause=f"the worker sent a file from outside the run: {name}")
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as scratch:
                scratch.write_bytes(recipe_text(job.trial.recipe).encode() if name == RECIPE_FILE else files[name])
        return outcome

    def close(self) -> None:
        if self._ours:
            ray.shutdown()


def _packed(folder: Path) -> Files:
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def _work_there(
    job: Job, dataset: Dataset, key: str, root: str | None, generated: bool, files: Files
) -> tuple[Outcome, Files]:
    console.quiet = True
    try:
        if key not in _held:
            _held.clear()
            own = tempfile.TemporaryDirectory()
            _held[key] = _as_found(dataset, job.trial, Path(root or dataset.root), generated, Path(own.name)), own
    except InputError as error:
        return Outcome({}, cause=f"on the worker {ray.util.get_node_ip_address()}: {error}"), {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch).resolve() / job.trial.run.path.name
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        trial = replace(job.trial, recipe=job.trial.recipe.model_copy(update={"output": folder}))
        return work(replace(job, trial=trial), _held[key][0]), _packed(folder)


def _as_found(dataset: Dataset, trial: Trial, root: Path, generated: bool, scratch: Path) -> Dataset:
    """The sweep's labels and splits, on this machine's copy of the very same images."""
    if not root.exists() and generated:
        trial.task.generate_sample(root := scratch, trial.recipe.data)
    if not root.exists():
        raise InputError(f"{root} does not exist. Mount or copy the dataset there, or set sweep.workers_root.")
    found = trial.task.read(root, trial.recipe.data)
    here = {item.name: item for item in found.items}
    for item in dataset.items:
        if item.name not in here or here[item.name].image.digest != item.image.digest:
            raise InputError(f"{root} is not the sweep's dataset: {item.name} is missing or differs.")
    items = [replace(item, sampled=here[item.name].sampled, stored=here[item.name].stored) for item in dataset.items]
    return replace(dataset, root=found.root, items=items)
