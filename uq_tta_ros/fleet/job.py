"""What `detect` and `mine` are asked to do, in parts that any worker can take."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from uq_tta_ros.checks import Json, readable
from uq_tta_ros.detector import start_detector
from uq_tta_ros.errors import InputError
from uq_tta_ros.fleet.frames import detect_frames
from uq_tta_ros.fleet.likeness import thumbnail
from uq_tta_ros.formats.files import files_under
from uq_tta_ros.formats.frames import Frame, Source
from uq_tta_ros.formats.inputs import open_source
from uq_tta_ros.formats.jsonl import to_line
from uq_tta_ros.formats.protection import files_of, protect_pictures
from uq_tta_ros.settings import GivenSettings, LensSetting, Settings

PART_FRAMES = 256
Paths = Path | Sequence[Path]


class Input(NamedTuple):
    name: str
    path: Path
    frames: int | None = None  # how many, where that is known beforehand
    cameras: tuple[str, ...] = ()
    fault: str = ""  # why it cannot be read at all


class Part(NamedTuple):
    """Some frames of one input."""

    input: int
    start: int
    stop: int | None  # None is to its end


class Done(NamedTuple):
    """A frame's line, or else a problem."""

    line: str = ""
    problem: str = ""


@dataclass(frozen=True)
class Job:
    inputs: tuple[Input, ...]
    settings: GivenSettings
    lens: LensSetting = "auto"
    topic: str | None = None
    names: Path | None = None
    exact: bool = False  # see `to_line`
    thumbnails: bool = False

    @classmethod
    def of(cls, paths: Paths, settings: GivenSettings | None, pictures: Path | None = None, **options: object) -> "Job":
        """Looks into each input. `pictures` is a folder that will be written, and so must hold none of theirs."""
        paths = [paths] if isinstance(paths, Path) else list(paths)
        if not paths or len({path.resolve() for path in paths}) < len(paths):
            raise InputError("give at least one input, and each only once")
        # A worker may start in another folder.
        files = {str(file) for file in files_of(settings) if file.exists()}
        given = {
            key: str(Path(str(one)).resolve()) if str(one) in files else one for key, one in (settings or {}).items()
        }
        job, inputs = cls((), given, **options), []  # type: ignore[arg-type]
        for name, path in zip(_short_names(paths), paths):
            try:
                with open_source(path, job.topic, job.names, every_camera=True) as source:
                    inputs.append(Input(name, path.absolute(), source.count, source.cameras or ("",)))
            except (InputError, OSError) as error:
                if len(paths) == 1:
                    raise
                inputs.append(Input(name, path.absolute(), 0, fault=str(error)))
            else:
                protect_pictures(pictures, path, source)
        if all(one.fault for one in inputs):
            raise InputError(f"no input can be read: {inputs[0].fault}")
        return replace(job, inputs=tuple(inputs), names=job.names and job.names.absolute())

    @property
    def cameras(self) -> list[str]:
        return sorted({camera for one in self.inputs for camera in one.cameras})

    @property
    def files(self) -> list[Path]:
        """All that it reads."""
        return [*(one.path for one in self.inputs), *filter(None, [self.names]), *files_of(self.settings)]

    def parts(self, first: Part, frames: int | None) -> list[Part]:
        """From that one's start on, with so many frames in each, or else whole inputs."""
        parts = []
        for number, one in enumerate(self.inputs[first.input :], first.input):
            start = first.start * (number == first.input)
            cuts = [*range(start - start % frames + frames, one.frames or 0, frames)] if frames else []
            parts += [] if one.fault else [Part(number, *span) for span in zip([start, *cuts], [*cuts, None])]
        return parts

    def fingerprint(self) -> Json:
        """What must be the same for a run to go on."""
        sizes = hashlib.sha256()
        for path in (path for path in self.files if path.exists()):
            for file in files_under(path, lambda _: None) if path.is_dir() else [path]:
                if (file.exists() and file.suffix.lower() not in (".jsonl", ".json", ".ndjson")) or file == path:
                    sizes.update(repr((str(file), file.stat().st_size, file.stat().st_mtime_ns)).encode())
        options = {"lens": self.lens, "topic": self.topic, "form": [self.exact, self.thumbnails]}
        return Settings.of(self.settings).model_dump(mode="json") | options | {"inputs": sizes.hexdigest()}


class Worker:
    """One network, in this process or in one of Ray's. It reads on from where its last part ended, if it can."""

    def __init__(self, job: Job) -> None:
        self.job, self.detector, self._stack = job, start_detector(job.settings), ExitStack()
        self._place: Part | None = None  # where the next frame is
        self._frames: Iterator[Frame] = iter(())
        self._source, self._told = Source(lambda: iter(())), 0

    def settings(self) -> Json:
        inputs = {one.name: str(one.path) for one in self.job.inputs}
        return self.detector.engine.resolved_settings() | {"inputs": inputs}

    def run(self, part: Part) -> Iterator[Done]:
        job, name, place, self._place = self.job, self.job.inputs[part.input].name, self._place, None
        prefix = f"{name}/" * (len(job.inputs) > 1)
        try:
            if not place or place.input != part.input or place.start > part.start:
                place = self._open(part.input)
            stop = None if part.stop is None else part.stop - place.start
            some = replace(self._source, read=lambda: islice(self._frames, part.start - place.start, stop))
            for result, image in detect_frames(self.detector, some, job.lens):
                result = replace(result, name=prefix + result.name, source=name)
                yield from self._problems(prefix)
                yield Done(
                    to_line(replace(result, thumbnail=thumbnail(image) if job.thumbnails else ""), exact=job.exact)
                )
            self._place = None if part.stop is None else Part(part.input, part.stop, None)
        except (InputError, OSError) as error:  # such as frames that do not fit the mask
            if len(job.inputs) == 1:
                raise
            self._source.note(str(error))
        yield from self._problems(prefix)

    def close(self) -> None:
        self._stack.close()

    def _open(self, number: int) -> Part:
        self.close()
        opening = open_source(self.job.inputs[number].path, self.job.topic, self.job.names, every_camera=True)
        self._source, self._told = Source(lambda: iter(())), 0
        self._source = self._stack.enter_context(opening)
        self._frames = self._source.numbered()
        return Part(number, 0, None)

    def _problems(self, prefix: str) -> Iterator[Done]:
        new = self._source.problems[self._told :]
        self._told += len(new)
        return (Done(problem=f"{prefix[:-1]}: {problem}" if prefix else problem) for problem in new)


def _short_names(paths: list[Path]) -> list[str]:
    """The fewest last parts of the paths that tell them apart."""
    places = [path.resolve().parts[1:] for path in paths]
    depth = next(depth for depth in range(1, 1000) if len({place[-depth:] for place in places}) == len(places))
    return [readable("/".join(place[-depth:])) for place in places]
