"""Saves annotated images under their frames' names."""

from pathlib import Path, PurePosixPath

import cv2
import numpy as np

from uq_tta_ros.detections import Detections
from uq_tta_ros.outputs.drawing import draw


class PictureFolder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._written: set[Path] = set()

    def draw(self, name: str, image: np.ndarray, found: Detections) -> None:
        self.save(name, draw(image, found))

    def save(self, name: str, image: np.ndarray) -> Path:
        # A name may come from someone else's bag, and must not lead out of the folder.
        parts = [part for part in PurePosixPath(name).parts if part.strip("/.")] or ["frame"]
        stem = parts.pop().removesuffix(".jpg")
        path, copies = self.folder.joinpath(*parts, f"{stem}.jpg"), 1
        while path in self._written:
            copies += 1
            path = path.with_name(f"{stem}-{copies}.jpg")
        self._written.add(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(cv2.imencode(".jpg", image)[1].tobytes())
        return path
