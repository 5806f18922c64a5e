"""From a recipe's `task` to a class."""

import importlib
import sys
from pathlib import Path

from livestock_vision.errors import InputError, suggest
from livestock_vision.tasks.base import Task
from livestock_vision.tasks.classical import ClassicalTask
from livestock_vision.tasks.classification import ClassificationTask
from livestock_vision.tasks.detection import DetectionTask
from livestock_vision.tasks.identity import IdentityTask
from livestock_vision.tasks.keypoints import KeypointTask

BUILT_IN: dict[str, type[Task]] = {
    task.kind: task for task in (DetectionTask, ClassificationTask, IdentityTask, KeypointTask, ClassicalTask)
}


def find_task(name: str, beside: Path | None = None) -> type[Task]:
    """A built-in task, or `module:Class` from the folder `beside`, the working folder or an installed package."""
    module_name, colon, class_name = name.partition(":")
    if not colon:
        if name.lower() not in BUILT_IN:
            raise InputError(f"Unknown task {name!r}. {suggest(name, BUILT_IN)} Name your own as my_module:MyTask.")
        return BUILT_IN[name.lower()]
    if not all(part.isidentifier() for part in (*module_name.split("."), class_name)):
        raise InputError(f"task: write my_module:MyTask, with no folder and no .py; got {name!r}.")
    sys.path += [str(folder) for folder in (beside, Path.cwd()) if folder and str(folder) not in sys.path]
    importlib.invalidate_caches()
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        raise InputError(
            f"task: cannot import {module_name} ({error}). Put it beside the recipe, or in the working folder."
        ) from error
    task = getattr(module, class_name, None)
    if not (isinstance(task, type) and issubclass(task, Task)):
        raise InputError(f"task: {module_name} has no subclass of Task named {class_name}.")
    return task
