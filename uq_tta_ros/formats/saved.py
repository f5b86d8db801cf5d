"""Stored detections, in whichever of their two forms a path means."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from uq_tta_ros.errors import InputError
from uq_tta_ros.formats import jsonl
from uq_tta_ros.formats.bags.reader import is_bag, open_bag, refuse_bag_options
from uq_tta_ros.formats.bags.results import read_bag_results
from uq_tta_ros.formats.bags.writer import require_new_bag
from uq_tta_ros.formats.result import SavedResults


def check_destination(path: Path) -> None:
    if path.suffix.lower() not in jsonl.SUFFIXES:
        if path.suffix not in ("", ".bag", ".mcap"):
            raise InputError(f"--out {path}: give FILE.jsonl, or a name with no suffix for a bag")
        require_new_bag(path)


@contextmanager
def open_results(path: Path, topic: str | None = None, names: Path | None = None) -> Iterator[SavedResults]:
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if is_bag(path):
        with open_bag(path) as bag:
            yield read_bag_results(bag, topic, names)
    else:
        refuse_bag_options(path, topic, names)
        yield jsonl.read_jsonl(path)
