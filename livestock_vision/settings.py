"""A recipe's keys, their types and their defaults. docs/recipes.md explains each."""

from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PlainSerializer,
    PositiveInt,
)

MAX_IMAGE_SIZE = 4096


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


def _as_list(value: Any) -> Any:
    return [] if value is None else [part.strip() for part in value.split(",")] if isinstance(value, str) else value


def _names(value: Any) -> Any:
    """`eye,head` is a list, as `[eye, head]` is."""
    return _as_list(value) if isinstance(value, str) and "," in value else value


def _duration(value: Any) -> Any:
    """Lightning's forms: `DD:HH:MM:SS`, a timedelta, or a dict of its arguments."""
    try:
        if isinstance(value, str):
            value = dict(zip(("days", "hours", "minutes", "seconds"), value.split(":"), strict=True))
        if isinstance(value, dict):
            value = timedelta(**{unit: float(amount) for unit, amount in value.items()})
    except (ValueError, TypeError, OverflowError):
        value = None
    if not isinstance(value, timedelta) or value <= timedelta(0):
        raise ValueError("give a time above zero as DD:HH:MM:SS; ten minutes is 00:00:10:00")
    return value


def _duration_text(time: timedelta) -> str:
    seconds = time.seconds % 60 + time.microseconds / 1e6
    return f"{time.days:02}:{time.seconds // 3600:02}:{time.seconds // 60 % 60:02}:{seconds:02g}"


def _file_given(value: Any) -> Any:
    if isinstance(value, str) and not value.strip():
        raise ValueError("the path is empty")
    return value


Location = Annotated[Path, BeforeValidator(_file_given), AfterValidator(lambda path: path.expanduser().resolve())]
Duration = Annotated[timedelta, BeforeValidator(_duration), PlainSerializer(_duration_text, when_used="json")]
Fraction = Annotated[float, Field(ge=0, le=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Name = Annotated[str, Field(min_length=1)]
ClassChoice = Annotated[Name | list[Name] | dict[Name, Name | None] | None, BeforeValidator(_names)]
Auto = Annotated[Literal["auto"], BeforeValidator(_lower)]


class _Group(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


class DataSettings(_Group):
    root: Location | None = None
    format: Annotated[Literal["auto", "voc", "coco", "yolo"], BeforeValidator(_lower)] = "auto"
    classes: ClassChoice = None
    unlabelled: Annotated[Literal["auto", "background", "skip"], BeforeValidator(_lower)] = "auto"
    split: Annotated[Literal["auto", "supplied", "fresh"], BeforeValidator(_lower)] = "auto"
    split_seed: Seed = 0
    group_by: Annotated[list[Name], BeforeValidator(_as_list)] = []
    image_size: Annotated[int, Field(ge=32, le=MAX_IMAGE_SIZE)] | Auto = "auto"
    batch_size: PositiveInt = 8
    cache_mb: NonNegativeInt = 1024
    workers: NonNegativeInt | Auto = "auto"


class ModelSettings(_Group):
    name: Name = "mobilenetv4_conv_small.e2400_r224_in1k"
    pretrained: Annotated[bool | Location, Field(union_mode="left_to_right")] = True


class OptimizerSettings(_Group):
    name: Annotated[Literal["muon", "adamw", "sgd"], BeforeValidator(_lower)] = "muon"
    lr: Annotated[float, Field(gt=0)] = 0.002
    weight_decay: Annotated[float, Field(ge=0)] = 0.02
    momentum: Annotated[float, Field(gt=0, lt=1)] = 0.9
    final_lr: Fraction = 0.01
    ema: bool = True


class AugmentSettings(_Group):
    flip: Fraction = 0.5
    overhead: bool | Auto = "auto"
    rotate: Annotated[float, Field(ge=0, le=180)] = 10
    zoom: Fraction = 0.25
    crop: Annotated[float, Field(gt=0, le=1)] | Auto = "auto"
    brightness: Fraction = 0.2
    extra: dict[str, dict[str, Any] | None] = {}


class TrainerSettings(_Group):
    """Arguments of Lightning's Trainer. The three that set a run's length also drive its schedule."""

    model_config = ConfigDict(extra="allow")

    max_epochs: Annotated[PositiveInt | None, BeforeValidator(lambda n: None if str(n) == "-1" else n)] = None
    max_steps: Annotated[PositiveInt | None, BeforeValidator(lambda n: None if str(n) == "-1" else n)] = None
    max_time: Duration | None = None


class Recipe(_Group):
    task: Name = "detection"
    seed: Seed = 0
    output: Location | None = None
    data: DataSettings = DataSettings()
    model: ModelSettings = ModelSettings()
    optimizer: OptimizerSettings = OptimizerSettings()
    augment: AugmentSettings = AugmentSettings()
    trainer: TrainerSettings = TrainerSettings()
