"""Settings, their types and their defaults: a recipe's keys, and how temperatures are read."""

from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PlainSerializer,
    PositiveInt,
    ValidationError,
    model_validator,
)

from livestock_vision.errors import InputError, suggest

MAX_IMAGE_SIZE = 4096
MAX_ANIMALS = 100
MAX_FOLDS = 200


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


def _as_list(value: Any) -> Any:
    return [] if value is None else [part.strip() for part in value.split(",")] if isinstance(value, str) else value


def _names(value: Any) -> Any:
    """`eye,head` is a list, as `[eye, head]` is."""
    return _as_list(value) if isinstance(value, str) and "," in value else value


def _stages(value: Any) -> Any:
    return [value] if isinstance(value, int | float) else _as_list(value)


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
Share = Annotated[float, Field(gt=0, lt=0.5)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Name = Annotated[str, Field(min_length=1)]
Names = Annotated[list[Name], BeforeValidator(_as_list)]
ClassChoice = Annotated[Name | list[Name] | dict[Name, Name | None] | None, BeforeValidator(_names)]
Auto = Annotated[Literal["auto"], BeforeValidator(_lower)]
ImageSize = Annotated[int, Field(ge=32, le=MAX_IMAGE_SIZE)] | Auto


class _Group(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


class DataSettings(_Group):
    root: Location | None = None
    sample: Annotated[Literal["auto", "pens", "horses"], BeforeValidator(_lower)] = "auto"
    format: Annotated[
        Literal["auto", "voc", "coco", "yolo", "deeplabcut", "sleap", "deepposekit"], BeforeValidator(_lower)
    ] = "auto"
    classes: ClassChoice = None
    skeleton: Annotated[Auto | Literal["pig"] | Location, Field(union_mode="left_to_right")] = "auto"
    unlabelled: Annotated[Literal["auto", "background", "skip"], BeforeValidator(_lower)] = "auto"
    radiometric: bool = True
    split: Annotated[Literal["auto", "supplied", "fresh"], BeforeValidator(_lower)] = "auto"
    split_seed: Seed = 0
    val_share: Share = 0.15
    test_share: Share = 0.15
    group_by: Names = []
    folds: Annotated[int, Field(ge=2, le=MAX_FOLDS)] | Annotated[Literal["each"], BeforeValidator(_lower)] | None = None
    fold: PositiveInt | None = None
    clip_frames: Annotated[int, Field(ge=1, le=10_000)] | Auto = "auto"
    balance: Fraction = 0.5
    image_size: ImageSize = "auto"
    square: bool | Auto = "auto"
    crop_animals: bool = True
    finder_size: ImageSize = "auto"
    batch_size: PositiveInt = 8
    cache_mb: NonNegativeInt = 1024
    workers: NonNegativeInt | Auto = "auto"


class ModelSettings(_Group):
    name: Name = "mobilenetv4_conv_small.e2400_r224_in1k"
    pretrained: Annotated[bool | Location, Field(union_mode="left_to_right")] = True
    freeze: Annotated[list[Fraction], Field(min_length=1), BeforeValidator(_stages)] | Auto = "auto"
    components: NonNegativeInt = 0
    options: dict[str, Any] = {}


class OptimizerSettings(_Group):
    name: Annotated[Literal["muon", "adamw", "adam", "sgd"], BeforeValidator(_lower)] = "muon"
    lr: Annotated[float, Field(gt=0)] = 0.002
    weight_decay: Annotated[float, Field(ge=0)] = 0.02
    momentum: Annotated[float, Field(gt=0, lt=1)] = 0.9
    final_lr: Fraction = 0.01
    ema: bool = True
    patience: PositiveInt | None = None
    label_smoothing: Annotated[float, Field(ge=0, lt=1)] = 0.1


class AugmentSettings(_Group):
    flip: Fraction = 0.5
    overhead: bool | Auto = "auto"
    rotate: Annotated[float, Field(ge=0, le=180)] = 10
    zoom: Fraction = 0.25
    crop: Annotated[float, Field(gt=0, le=1)] | Auto = "auto"
    brightness: Fraction = 0.2
    grey: Fraction = 0
    extra: dict[str, dict[str, Any] | None] = {}


class PredictSettings(_Group):
    """How a model's outputs become an answer."""

    positive: Name | None = None
    sensitivity: Annotated[float, Field(gt=0, le=1)] | None = None
    views: Annotated[int, Field(ge=1, le=8)] = 1
    majority: bool = False
    animals: Annotated[int, Field(ge=1, le=MAX_ANIMALS)] | Auto = "auto"
    strangers: Annotated[float, Field(gt=0, lt=1)] = 0.05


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
    export: bool | Auto = "auto"
    data: DataSettings = DataSettings()
    model: ModelSettings = ModelSettings()
    optimizer: OptimizerSettings = OptimizerSettings()
    augment: AugmentSettings = AugmentSettings()
    predict: PredictSettings = PredictSettings()
    trainer: TrainerSettings = TrainerSettings()


Celsius = Annotated[float, Field(ge=-100, le=200)]


class ThermalSettings(_Group):
    """Overrides of a thermal file's own settings, and the scale of one that holds plain numbers."""

    emissivity: Annotated[float, Field(gt=0, le=1)] | None = None
    reflected_celsius: Celsius | None = None
    air_celsius: Celsius | None = None
    humidity: Annotated[float, Field(ge=0, le=100)] | None = None
    distance: Annotated[float, Field(ge=0, le=10_000)] | None = None
    window_celsius: Celsius | None = None
    window_transmission: Annotated[float, Field(gt=0, le=1)] | None = None
    scale: Annotated[float, Field(gt=0)] | None = None
    offset: float | None = None

    @property
    def zero(self) -> float:
        """Degrees Celsius at a count of 0."""
        return -273.15 if self.offset is None else self.offset

    @model_validator(mode="after")
    def _unambiguous(self) -> Self:
        if self.humidity and self.humidity <= 1:
            raise ValueError(f"humidity is in per cent; write {self.humidity * 100:g}, not {self.humidity:g}")
        if self.offset is not None and self.scale is None:
            raise ValueError("an offset needs a scale; for an offset alone, give a scale of 1")
        return self


Settings = TypeVar("Settings", bound=BaseModel)


def checked(kind: type[Settings], values: Mapping[str, Any]) -> Settings:
    """Flat settings from a caller's keywords, with the first fault as an `InputError`."""
    for name in values.keys() - kind.model_fields.keys():
        raise InputError(f"Unknown setting {name}. {suggest(name, kind.model_fields)}")
    try:
        return kind.model_validate({name: value for name, value in values.items() if value is not None})
    except ValidationError as error:
        first = error.errors()[0]
        setting = f"{first['loc'][0]}={values[str(first['loc'][0])]}: " if first["loc"] else ""
        raise InputError(f"{setting}{cause_of(first['msg'])}.") from None


def cause_of(message: str) -> str:
    """pydantic's message, without its preamble."""
    return message.removeprefix("Value error, ").removeprefix("Input ")
