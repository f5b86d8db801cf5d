"""Detections in a bag, on the topics of the node, so that the bag can stand in for it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from uq_tta_ros.checks import Json
from uq_tta_ros.detections import Detections
from uq_tta_ros.errors import InputError
from uq_tta_ros.formats.bags.frame_names import FrameNames, check_name_map, name_message, named_records
from uq_tta_ros.formats.bags.reader import Bag
from uq_tta_ros.formats.bags.writer import write_bag
from uq_tta_ros.formats.frames import PERIOD_NS
from uq_tta_ros.formats.messages.detections import announcements, blind_message, from_message, settings_from, to_message
from uq_tta_ros.formats.messages.topics import FRAME_NAME_TOPIC, NODE_NAME, sibling
from uq_tta_ros.formats.messages.types import DETECTIONS, DIAGNOSTICS, LABEL_INFO, STRING, header, stamp_of
from uq_tta_ros.formats.result import Result, SavedResults

_TOPIC = f"/{NODE_NAME}/detections"


def write_bag_results(path: Path, results: Iterable[Result], settings: Json) -> int:
    count, calibration = 0, "" if settings["calibration"] == "none" else settings["calibration"]
    with write_bag(path) as bag:
        for count, result in enumerate(results, 1):
            stamp = result.stamp_ns or (count - 1) * PERIOD_NS  # subscribers need time to pass
            head = header(stamp, result.frame_id)
            for name, message in announcements(settings, head).items() if count == 1 else ():
                bag.write(sibling(_TOPIC, name), message, stamp, latched=True)
            bag.write(FRAME_NAME_TOPIC, name_message(head, result.name, result.stamp_ns), stamp)
            if result.detections.blind:
                bag.write(sibling(_TOPIC, "blind"), blind_message(replace(result, stamp_ns=stamp)), stamp)
            elif not result.dropped:
                bag.write(_TOPIC, to_message(replace(result, stamp_ns=stamp), calibration), stamp)
    return count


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
    for record in named_records(bag, (topic, sibling(topic, "blind")), names):
        message, entry = record.message(), names.take(record)
        try:
            last = from_message(message, entry.name, classes)
        except ValueError as error:
            raise InputError(f"{bag.path}, message stamped {stamp_of(message)}: {error}") from None
        yield replace(last, stamp_ns=0) if entry.made_up else last
    for entry in names.untaken():
        stamp = 0 if entry.made_up else entry.stamp_ns
        yield replace(last, name=entry.name, stamp_ns=stamp, detections=Detections.none(classes), dropped=True)
