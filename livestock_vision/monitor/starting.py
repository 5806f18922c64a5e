"""`monitor`: everything that can be refused is refused here, before the watching starts."""

import sqlite3
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, closing
from pathlib import Path

from filelock import FileLock, Timeout

from livestock_vision.console import console
from livestock_vision.errors import FileError, InputError
from livestock_vision.files import claim_folder, writing
from livestock_vision.monitor.chain import Chain
from livestock_vision.monitor.config import read_config
from livestock_vision.monitor.history import HISTORY_FILE, History
from livestock_vision.monitor.models import Models, signs_of
from livestock_vision.monitor.service import Service, Watched
from livestock_vision.monitor.settings import Config
from livestock_vision.monitor.sources import FileWatcher, LiveWatcher, address_of
from livestock_vision.monitor.webhook import Poster


def watch(
    config: str | Path,
    once: bool = False,
    stop: threading.Event | None = None,
    say: Callable[[str], None] = console.print,
) -> Watched:
    """Watch the sources in a YAML file until `stop` is set. Alerts and notes go to `say`, a line each.

    With `once`, or where all sources are video files, it reads the files that are there and returns.
    """
    settings, models = read_config(config), Models()
    chains = {
        name: _chain(name, settings, models, once)
        for name, source in settings.sources.items()
        if not (once and source.live)
    }
    if not chains:
        raise InputError("A single pass reads files, and all of these sources are live.")
    signs = signs_of({name: chain.classifiers for name, chain in chains.items()}, settings)
    poster = Poster(settings.webhook) if settings.webhook else None
    claim_folder(settings.output, "monitor")
    try:
        with _locked(settings.output), closing(History(settings.output / HISTORY_FILE)) as history:
            watchers = [
                LiveWatcher(name, settings, chain, signs[name], history)
                if chain.source.live
                else FileWatcher(name, settings, chain, signs[name], history, once)
                for name, chain in chains.items()
            ]
            return Service(settings, history, watchers, poster, models.generated, say).run(stop or threading.Event())
    except sqlite3.DatabaseError as error:
        raise FileError(settings.output / HISTORY_FILE, f"cannot be used as a history ({error})") from error


def _chain(name: str, settings: Config, models: Models, once: bool) -> Chain:
    source = settings.sources[name]
    # After a power cut a share may be slower to come back, and that must not keep the other sources from starting.
    can_wait = not (once or source.video) and (settings.output / HISTORY_FILE).exists()
    for place in () if can_wait else source.places:
        if not (place.is_dir() if source.folder else place.exists()):
            raise FileError(place, f"no such {'folder' if source.folder else 'file'}, for sources.{name}")
    if source.stream:
        address_of(name, source)
    try:
        chain = Chain(source, models, source.timezone or settings.timezone)
        if chain.tags.problem and not can_wait:
            raise InputError(chain.tags.problem)
    except InputError as error:
        raise InputError(f"sources.{name}: {error}") from None
    return chain


def _locked(output: Path) -> AbstractContextManager[object]:
    with writing(output):
        try:
            return FileLock(output / ".lock", 0).acquire()
        except Timeout:
            raise FileError(output, "another monitor is writing here") from None
