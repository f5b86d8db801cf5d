"""Finds each frame's labels by name, and groups frames that are not independent."""

import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from uq_tta_ros.errors import InputError
from uq_tta_ros.formats.frames import Frame, Source
from uq_tta_ros.formats.images.folders import IMAGE_SUFFIXES
from uq_tta_ros.formats.labels.frame_labels import FrameLabels


class Pairing:
    """Names match whatever their letter case and image suffix, and if one's folders end the other's."""

    def __init__(self, labels: list[FrameLabels]) -> None:
        self.labels = labels
        self.unlabelled: list[str] = []
        self._taken: dict[FrameLabels, str] = {}
        self._by_path: dict[tuple[str, ...], list[FrameLabels]] = defaultdict(list)
        self._by_ending: dict[tuple[str, ...], list[FrameLabels]] = defaultdict(list)
        self._by_alias: dict[int | str, list[FrameLabels]] = defaultdict(list)
        for frame in labels:
            parts = _parts(frame.name)
            # Label Studio puts eight hexadecimal digits before the name of an upload.
            upload = re.fullmatch(r"[0-9a-f]{8}(?:-|__)(.+)", "".join(parts[-1:]))
            if alias := frame.number or (upload and upload[1]):
                self._by_alias[alias].append(frame)
            self._by_path[parts].append(frame)
            for ending in _endings(_parts(f"{frame.video}/{frame.name}")):
                self._by_ending[ending].append(frame)

    def find(self, name: str, camera: str = "") -> FrameLabels | None:
        """The labels of the frame with this name. Call it once for each frame."""
        found = self.candidates(name)
        if camera and len(found) > 1:  # cameras that fire together give their frames one name
            found = [
                frame for frame in found if {*_parts(f"{frame.video}/{frame.name}")[:-1]} & {*_parts(camera)}
            ] or found
        if not found:
            self.unlabelled.append(name)
            return None
        if len(found) > 1:
            raise InputError(f"frame {name} fits several labelled frames: {found[0].name} and {found[1].name}")
        if found[0] in self._taken:
            raise InputError(f"frames {self._taken[found[0]]} and {name} both fit the labels of {found[0].name}")
        self._taken[found[0]] = name
        return found[0]

    def find_all(self, names: Sequence[str]) -> dict[str, FrameLabels]:
        self.require_any(names)
        return {name: labels for name in names if (labels := self.find(name))}

    @property
    def unused(self) -> list[str]:
        return [frame.name for frame in self.labels if frame not in self._taken]

    def require_any(self, names: Sequence[str]) -> None:
        if not any(map(self.candidates, names)):
            frames = f"a frame is named {names[0]!r}" if names else "there are no frames"
            raise InputError(f"no frame has labels: {frames}, and a labelled frame is named {self.labels[0].name!r}")

    def candidates(self, name: str) -> list[FrameLabels]:
        parts = _parts(name)
        longer = self._by_ending.get(parts, [])
        if len(longer) > 1:
            longer = self._by_path.get(parts, longer)
        shorter = (self._by_path[ending] for ending in _endings(parts) if ending in self._by_path)
        filmed = re.fullmatch(r"[^/]*-(\d{7})", name)  # a video's frame, which is also known by its number
        return longer or next(shorter, self._by_alias.get(int(filmed[1]) if filmed else "".join(parts[-1:]), []))


def pair_with(source: Source, labels: list[FrameLabels]) -> Pairing:
    """Checks the labels against the first frame that has any, so that most faults show before the long part."""
    pairing, first = Pairing(labels), list[str]()

    def wanted(frame: Frame) -> bool:
        first[:] = first or [frame.name]
        return bool(pairing.candidates(frame.name))

    for frame, image in source.images(wanted):
        pairing.candidates(frame.name)[0].in_pixels(image.shape[1], image.shape[0])
        return pairing
    source.raise_problems()
    pairing.require_any(first)
    return pairing


def _parts(name: str) -> tuple[str, ...]:
    stem, suffix = posixpath.splitext(unicodedata.normalize("NFKC", name).casefold().replace("\\", "/").strip())
    return tuple(
        part for part in (stem if suffix in IMAGE_SUFFIXES else stem + suffix).split("/") if part not in ("", ".")
    )


def _endings(parts: tuple[str, ...]) -> Iterable[tuple[str, ...]]:
    return (parts[start:] for start in range(len(parts)))


def recording_of(frame: FrameLabels) -> str:
    """Its video, else the drive in a BDD100K name, else nothing."""
    drive = re.search(r"(?:^|/)([0-9a-f]{8})-[0-9a-f]{8}(?![0-9a-f])", frame.name)
    return f"video {frame.video}" if frame.video else f"drive {drive[1]}" if drive else ""


def group_frames(frames: Sequence[FrameLabels]) -> np.ndarray:
    """A group number for each frame: by its recording, or else by consecutive blocks."""
    block = min(100, max(1, len(frames) // 20))
    groups = [recording_of(frame) or f"block {index // block}" for index, frame in enumerate(frames)]
    return np.unique(groups, return_inverse=True)[1]
