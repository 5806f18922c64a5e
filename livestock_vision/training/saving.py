"""Writing a run's model folder."""

import shutil
from pathlib import Path

import safetensors.torch
import torch

from livestock_vision.inference.card import GRAPH_FILE, ModelCard
from livestock_vision.inference.loading import load
from livestock_vision.inference.predictor import Predictor
from livestock_vision.inference.variants import FAST, ONNX
from livestock_vision.models.weights import WEIGHTS_FILE
from livestock_vision.tasks.base import Task


def save_model(task: Task, card: ModelCard, folder: Path) -> Predictor:
    """Write the weights, the graph and the card, and load them again to be scored."""
    folder.mkdir(exist_ok=True)
    shutil.rmtree(folder / FAST, ignore_errors=True)
    for name, part in task.parts().items():
        save_model(part, part.card().model_copy(update={"generated": card.generated}), folder / name)
    weights = task.network.state_dict()
    packed = {name: value.clone(memory_format=torch.contiguous_format) for name, value in weights.items()}
    (folder / WEIGHTS_FILE).write_bytes(safetensors.torch.save(packed))
    task.export(folder / GRAPH_FILE)
    card.save(folder)
    return load(folder, ONNX)
