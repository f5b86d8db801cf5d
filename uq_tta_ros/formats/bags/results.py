"""Detections in a bag, on the topics of the node, so that the bag can stand in for it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from uq_tta_ros.checks import Json
from uq_tta_ros.detections import Detections
from uq_tta_ros.errors import InputError, PartialInputError
from uq_tta_ros.formats.bags.frame_names import FrameNames, check_name_map, name_message, named_records
from uq_tta_ros.formats.bags.reader import Bag
from uq_tta_ros.formats.bags.writer import BagWriter
from uq_tta_ros.formats.frames import PERIOD_NS
from uq_tta_ros.formats.messages.detections import announcements, blind_message, from_message, settings_from, to_message
from uq_tta_ros.formats.messages.records import Record
from uq_tta_ros.formats.messages.topics import FRAME_NAME_TOPIC, NODE_NAME, camera_names, sibling
from uq_tta_ros.formats.messages.types import DETECTIONS, DIAGNOSTICS, LABEL_INFO, STRING, Header, header, stamp_of
from uq_tta_ros.formats.result import Result, SavedResults


class ResultWriter:
    def __init__(self, bag: BagWriter, settings: Json, cameras: Sequence[str] = ()) -> None:
        """With several `cameras`, each has its topics under its name, as in the node."""
        self._bag, self._settings, self.count = bag, settings, 0
        self._named = {topic: f"{name}/" for name, topic in camera_names(cameras).items()} if len(cameras) > 1 else {}
        self._announced: set[str] = set()

    def write(self, result: Result) -> tuple[str, Header]:
        """Returns the prefix of its topics, and its header."""
        bag, settings, prefix = self._bag, self._settings, f"/{NODE_NAME}/{self._named.get(result.camera, '')}"
        stamp, self.count = result.stamp_ns or self.count * PERIOD_NS, self.count + 1  # subscribers need time to pass
        head, stamped = header(stamp, result.frame_id), replace(result, stamp_ns=stamp)
        calibration = "" if settings["calibration"] == "none" else settings["calibration"]
        for name, message in () if prefix in self._announced else announcements(settings, head).items():
            bag.write(prefix + name, message, stamp, latched=True)
        self._announced.add(prefix)
        if not self._named:  # that topic cannot tell cameras apart, and their frames are named by their stamps
            bag.write(FRAME_NAME_TOPIC, name_message(head, result.name, result.stamp_ns), stamp)
        if result.detections.blind:
            bag.write(f"{prefix}blind", blind_message(stamped), stamp)
        elif not result.dropped:
            if result.faint is not None:
                bag.write(f"{prefix}faint", to_message(replace(stamped, detections=result.faint), calibration), stamp)
            bag.write(f"{prefix}detections", to_message(stamped, calibration), stamp)
        return prefix, head


def read_bag_results(bag: Bag, topic: str | None, names_file: Path | None) -> SavedResults:
    blind = [name for name in bag.topics((DIAGNOSTICS,)) if name.endswith("/blind")]
    only_blind = len(blind) == 1 and not bag.topics((DETECTIONS,))
    topic = (
        sibling(blind[0], "detections")
        if only_blind
        else bag.choose((DETECTIONS,), "detection", topic, unless=("/faint",))
    )
    announced = bag.first(sibling(topic, "label_info"), LABEL_INFO), bag.first(sibling(topic, "settings"), STRING)
    label_info, text = (record.message() if record else None for record in announced)
    try:
        settings = settings_from(label_info, text)
    except (TypeError, ValueError):
        raise InputError(f"{bag.path}: {sibling(topic, 'settings')} does not hold a detector's settings") from None
    classes = tuple(settings.get("model_classes", ()))
    check_name_map(bag, topic, names_file)
    return SavedResults(partial(_results, bag, topic, names_file, classes), settings)


def _results(bag: Bag, topic: str, names_file: Path | None, classes: tuple[str, ...]) -> Iterator[Result]:
    """A frame that is named but has no answer was dropped."""
    names, last = FrameNames(names_file), Result("", 0, 0, 0, Detections.none(classes))
    faint = _Faint(bag, sibling(topic, "faint") if not topic.endswith("/faint") else "")
    for record in named_records(bag, (topic, sibling(topic, "blind")), names):
        message, entry = record.message(), names.take(record)
        try:
            last = from_message(message, entry.name, classes)
            fainter = None if last.detections.blind else faint.at(last.stamp_ns)
            last = replace(last, faint=fainter and from_message(fainter.message(), names=classes).detections)
        except ValueError as error:
            raise InputError(f"{bag.path}, message stamped {stamp_of(message)}: {error}") from None
        yield replace(last, stamp_ns=0) if entry.made_up else last
    for entry in names.untaken():
        stamp = 0 if entry.made_up else entry.stamp_ns
        yield replace(
            last, name=entry.name, stamp_ns=stamp, detections=Detections.none(classes), faint=None, dropped=True
        )


class _Faint:
    """Reads the faint detections in step with the others."""

    def __init__(self, bag: Bag, topic: str) -> None:
        self._records = bag.records(topic) if (topic, DETECTIONS) in bag.counts else iter(())
        self._next: Record | None = None

    def at(self, stamp_ns: int) -> Record | None:
        with suppress(PartialInputError):  # reading the others reports it
            self._next = self._next or next(self._records, None)
            while self._next and self._next.stamp() < stamp_ns:
                self._next = next(self._records, None)
        if not self._next or self._next.stamp() != stamp_ns:
            return None
        taken, self._next = self._next, None
        return taken
