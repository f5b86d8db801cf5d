"""Keeps a run's finished work on disk, so that it can go on after any end.

The lines themselves say how far it has come. A hidden folder beside the output marks it as unfinished, and holds what
it was asked to do, its problems, and parts that were finished before their turn.
"""

import fcntl
import json
import logging
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TextIO

from uq_tta_ros.checks import Json
from uq_tta_ros.errors import InputError
from uq_tta_ros.fleet.job import Done, Job, Part
from uq_tta_ros.formats.jsonl import with_settings
from uq_tta_ros.formats.protection import write_whole

log = logging.getLogger(__name__)


def state_of(out: Path) -> Path:
    return out.with_name(f".{out.name}.unfinished")


def can_go_on(out: Path, job: Job, overwrite: bool) -> bool:
    """Whether an unfinished run of the same job is there. One of another job is refused, unless it may be replaced."""
    try:
        then = json.loads((state_of(out) / "job.json").read_bytes())
    except (OSError, ValueError):
        return False
    differing = [key for key, value in job.fingerprint().items() if then.get(key) != value]
    if differing and not overwrite:
        raise InputError(
            f"{out} is an unfinished run that differs in {', '.join(differing)}; --overwrite starts afresh"
        )
    return not differing


class Journal:
    def __init__(self, folder: Path, lines: Path, job: Job, stack: ExitStack) -> None:
        self.folder, self.lines, self._job, self._stack = folder, lines, job, stack
        self.count, self.next = 0, Part(0, 0, None)
        self.problems: dict[str, None] = {}
        self._settings: Json = {}
        self._file: TextIO | None = None
        if (folder / "begun").exists() and lines.is_file():
            self._recover()
        if (folder / "problems").exists():
            self.problems = dict.fromkeys(map(json.loads, _whole_lines(folder / "problems")))

    def begin(self, settings: Json) -> None:
        """With the settings as they were resolved."""
        if self.count and self._settings.get("runtime") != settings["runtime"]:
            raise InputError(f"the run began on {self._settings.get('runtime')}, and this is {settings['runtime']}")
        self._settings = settings
        write_whole(self.folder / "job.json", json.dumps(self._job.fingerprint()))

    def add(self, done: Done) -> None:
        if done.problem and done.problem not in self.problems:
            self.problems[done.problem] = None
            with (self.folder / "problems").open("a") as file:
                file.write(json.dumps(done.problem) + "\n")
        if done.line:
            if not self._file:  # an old file stays until there is a first new line
                self._file = self._stack.enter_context(self.lines.open("a" if self.count else "w", 1, "utf-8"))
                (self.folder / "begun").touch()
            self._file.write(done.line if self.count else with_settings(done.line, self._settings))
            self.count += 1

    def keep(self, part: Part, work: list[Done]) -> None:
        write_whole(self._early(part), json.dumps(work))

    @property
    def has_parts(self) -> bool:
        return any(self.folder.glob("part-*"))

    def has(self, part: Part) -> bool:
        return self._early(part).exists()

    def take(self, part: Part) -> Iterable[Done]:
        """What was kept of it, less any lines that had been added before the run last ended."""
        work = [Done(*done) for done in json.loads(self._early(part).read_bytes())]
        again = (part.input, part.start) == self.next[:2]
        yield from (one for one in work if not (again and one.line and json.loads(one.line)["index"] < part.start))
        self._early(part).unlink()

    def _early(self, part: Part) -> Path:
        return self.folder / f"part-{part.input}-{part.stop}"

    def _recover(self) -> None:
        last, size = b"", 0
        for last in _whole_lines(self.lines):
            self._settings = self._settings or json.loads(last).get("settings", {})
            self.count, size = self.count + 1, size + len(last)
        os.truncate(self.lines, size)
        if last:
            line, names = json.loads(last), [one.name for one in self._job.inputs]
            self.next = Part(names.index(line["source"]), line["index"] + 1, None)
            log.info("Going on after %d finished frames", self.count)


@contextmanager
def open_journal(out: Path, job: Job, going_on: bool, lines: Path | None = None) -> Iterator[Journal]:
    """`lines` is by default a file of its own. The run counts as finished once the block ends without an error."""
    folder = state_of(out)
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            fcntl.flock(stack.enter_context((folder / "lock").open("w")), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another run is writing {out}") from None
        for old in () if going_on else [file for file in folder.iterdir() if file.name != "lock"]:
            shutil.rmtree(old) if old.is_dir() else old.unlink()
        journal = Journal(folder, lines or folder / "detections.jsonl", job, stack)
        try:
            yield journal
        except BaseException as error:
            if not journal.count and not journal.has_parts:
                shutil.rmtree(folder)
            elif isinstance(error, KeyboardInterrupt):
                log.warning(
                    "Interrupted. The %d finished frames are in %s; the same command goes on",
                    journal.count,
                    journal.lines,
                )
            raise
    shutil.rmtree(folder)


def _whole_lines(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from (line for line in file if line.endswith(b"\n"))
