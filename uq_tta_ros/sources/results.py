"""Saved detections, from JSON Lines or from a bag of the node's messages."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from uq_tta_ros.errors import InputError, PartialInputError
from uq_tta_ros.outputs.jsonl import detections_from, read_jsonl
from uq_tta_ros.outputs.message_types import DETECTIONS
from uq_tta_ros.outputs.messages import from_message, stamp_of
from uq_tta_ros.outputs.result import Result
from uq_tta_ros.sources.bag import Bag, is_bag, open_bag
from uq_tta_ros.sources.frame_names import Entry, FrameNames, read_names


@dataclass
class SavedResults:
    read: Callable[[], Iterator[Result]]
    settings: dict[str, Any]  # as far as they were saved
    problems: list[str] = field(default_factory=list)

    def __iter__(self) -> Iterator[Result]:
        try:
            yield from self.read()
        except PartialInputError as error:
            self.problems[:] = [str(error)]

    @property
    def model_classes(self) -> tuple[str, ...]:
        return tuple(self.settings.get("model_classes", ()))

    def labels(self) -> set[str]:
        return {label for result in self for label in result.detections.labels.tolist()}


@contextmanager
def open_results(path: Path, topic: str | None = None, names: Path | None = None) -> Iterator[SavedResults]:
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if not is_bag(path):
        first = next(read_jsonl(path), None)
        yield SavedResults(partial(read_jsonl, path), first.settings if first else {})
        return
    with open_bag(path) as bag:
        chosen = bag.choose((DETECTIONS,), "detection", topic)
        yield SavedResults(partial(_bag_results, bag, chosen, read_names(bag, names)), _bag_settings(bag, chosen))


def _bag_settings(bag: Bag, topic: str) -> dict[str, Any]:
    with suppress(PartialInputError):
        for record in bag.records(f"{topic.rpartition('/')[0]}/label_info"):
            info = record.message()
            return {"min_score": round(info.threshold, 6), "model_classes": [one.class_name for one in info.class_map]}
    return {}


def _bag_results(bag: Bag, topic: str, entries: list[Entry]) -> Iterator[Result]:
    """A frame that is named but has no answer was dropped."""
    names, size = FrameNames(entries), (0, 0)
    for record in bag.records(topic):
        message = record.message()
        stamp, size = stamp_of(message), (message.width, message.height)
        try:
            yield Result(names.take(stamp, record.time_ns), stamp, *size, from_message(message))
        except ValueError as error:
            raise InputError(f"{bag.path}, message stamped {stamp}: {error}") from None
    for entry in names.untaken():
        yield Result(entry.name, entry.stamp_ns, *size, detections_from([]), dropped=True)
