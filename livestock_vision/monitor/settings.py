"""The keys of a monitor's file, with their types and defaults. docs/monitor-settings.md explains each."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, ValidationInfo, model_validator
from tzlocal import get_localzone

from livestock_vision.herd.fever import BarnRule, FeverRule
from livestock_vision.herd.hours import DAY, HOUR, MINUTE, Group, Span, seconds_in
from livestock_vision.herd.settings import MeasureSettings
from livestock_vision.herd.signs import AbnormalRule, ActivityRule, UnseenRule
from livestock_vision.herd.zones import Outline
from livestock_vision.monitor.timezones import zone_named
from livestock_vision.settings import Fraction, Names

MAX_SOURCES = 256
_KINDS = ("folder", "video", "stream", "camera")


def _no_address(value: Any) -> Any:
    """An address may hold a password, so it must not get into a name or a path, which are shown."""
    if "://" in str(value):
        raise ValueError("a network address belongs under stream")
    if not str(value).strip():
        raise ValueError("is empty")
    return value


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    return (Path(info.context or "") / path.expanduser()).resolve()


def _switch(value: Any) -> Any:
    return {"off": None, "false": None, "no": None, "on": {}, "true": {}, "yes": {}}.get(str(value).lower(), value)


def _seconds_or_span(value: Any) -> Any:
    """The `temperature` verb takes plain seconds."""
    return seconds_in(value) if str(value)[-1:].isalpha() else value


def _short_for(key: str) -> BeforeValidator:
    return BeforeValidator(lambda value: {key: value} if isinstance(value, str) else value)


Name = Annotated[str, Field(max_length=200), BeforeValidator(_no_address)]
Near = Annotated[Path, BeforeValidator(_no_address), AfterValidator(_beside_the_file)]
Zone = Annotated[ZoneInfo, BeforeValidator(zone_named)]
Switch = BeforeValidator(_switch)
OneOrMore = BeforeValidator(lambda value: value if isinstance(value, list) else [value])


class Step(Group):
    model: Near
    confidence: Fraction | None = None


class Detect(Step):
    classes: Names = Field(default_factory=list)


class Pose(Step):
    point: Name | None = None


class Temperature(Group, MeasureSettings):
    model: Near

    @model_validator(mode="after")
    def _only_of_measuring(self) -> Self:
        for name in self.model_fields_set & {"metadata", "pattern", "reads", "tolerance", "day_first", "calibration"}:
            raise ValueError(f"{name} does not apply here; animals are named under identify, and never calibrated")
        return self


class Identify(Group):
    stalls: dict[Name, Outline] = Field(default_factory=dict)
    pattern: Name | None = None
    reads: Near | None = None
    reader: Outline | None = None
    tolerance: Annotated[float, Field(ge=0), BeforeValidator(_seconds_or_span)] = 3.0
    day_first: bool | None = None
    model: Near | None = None
    confidence: Fraction | None = None


class Source(Group):
    folder: Near | None = None
    video: Annotated[list[Near], OneOrMore] | None = None
    stream: SecretStr | None = None
    camera: Name | None = None
    user: SecretStr | None = None
    password: SecretStr | None = None
    files: Names = Field(default_factory=lambda: ["*"], min_length=1)
    settle: Annotated[Span, Field(le=HOUR)] = 3
    clock: Literal["auto", "modified"] = "auto"
    timezone: Zone | None = None
    fps: Annotated[float, Field(ge=0.01, le=60)] = 2
    pen: Name | None = None
    silent_after: Annotated[Annotated[Span, Field(ge=1)] | None, Switch] = None
    detect: Annotated[Detect | None, _short_for("model")] = None
    track: bool | None = None
    identify: Annotated[Identify, _short_for("model")] = Identify()
    classify: Annotated[list[Annotated[Step, _short_for("model")]], OneOrMore] = Field(default_factory=list)
    pose: Annotated[Pose | None, _short_for("model")] = None
    temperature: Annotated[Temperature | None, _short_for("model")] = None
    zones: dict[Name, Outline] = Field(default_factory=dict)
    pixels_per_metre: Annotated[float, Field(gt=0)] | None = None

    @property
    def live(self) -> bool:
        return self.stream is not None or self.camera is not None

    @property
    def places(self) -> list[Path]:
        return [self.folder] if self.folder else self.video or []

    @property
    def finds_animals(self) -> bool:
        return bool(self.detect or self.pose)

    @property
    def patience(self) -> float | None:
        """Seconds of silence before an alert. A day and a bit lets a daily round be late."""
        if "silent_after" in self.model_fields_set or self.video:
            return self.silent_after
        return 5 * MINUTE if self.live else 26 * HOUR

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if sum(bool(getattr(self, kind)) for kind in _KINDS) != 1:
            raise ValueError(f"give exactly one of {', '.join(_KINDS)}")
        if not (self.finds_animals or self.classify or self.temperature or self.identify.model):
            raise ValueError("give a model to run, under detect, classify, pose, temperature or identify")
        faults = {
            "a live picture holds no temperatures; let the camera save its files to a folder": self.live
            and self.temperature,
            "a live picture has no file name for identify.pattern": self.live and self.identify.pattern,
            "user and password belong to a stream": (self.user or self.password) and not self.stream,
            "identify.reader needs identify.reads": self.identify.reader and not self.identify.reads,
            "track, zones and identify.reader need detect or pose": not self.finds_animals
            and (self.track or self.zones or self.identify.reader),
        }
        for fault in filter(faults.get, faults):
            raise ValueError(fault)
        return self


class Alerts(Group):
    fever: Annotated[FeverRule | None, Switch] = FeverRule()
    barn_rise: Annotated[BarnRule | None, Switch] = BarnRule()
    abnormal: Annotated[AbnormalRule | None, Switch] = AbnormalRule()
    low_activity: Annotated[ActivityRule | None, Switch] = ActivityRule()
    not_seen: Annotated[UnseenRule | None, Switch] = UnseenRule()


class Webhook(Group):
    url: SecretStr
    token: SecretStr | None = None
    timeout: Annotated[Span, Field(gt=0, le=5 * MINUTE)] = 10
    pictures: bool = True


class Config(Group):
    name: Name = "Barn"
    output: Near
    timezone: Zone = Field(default_factory=get_localzone)
    keep_pictures: Span = 30 * DAY
    gone: Names = Field(default_factory=list)
    sources: Annotated[dict[Name, Source], Field(min_length=1, max_length=MAX_SOURCES)]
    alerts: Alerts = Alerts()
    webhook: Annotated[Webhook | None, _short_for("url")] = None

    def pen_of(self, source: str) -> str:
        return self.sources[source].pen or source
