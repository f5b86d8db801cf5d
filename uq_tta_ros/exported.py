"""Runs a file from `uq-tta export` on ONNX Runtime, with neither PyTorch nor Ultralytics."""

import json
import mmap
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from uq_tta_ros.checks import Json, Options
from uq_tta_ros.engine import Engine
from uq_tta_ros.errors import InputError
from uq_tta_ros.onnx_sessions import describe_session, open_session
from uq_tta_ros.pictures import Picture
from uq_tta_ros.settings import Settings
from uq_tta_ros.stopwatch import Lap, untimed
from uq_tta_ros.tables import TABLE_PREFIX, Table
from uq_tta_ros.weights import find_weights

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

FORMAT = 1
METADATA_KEY = "uq_tta_ros.pipeline"
_FILTERS = ("min_score", "classes", "blind_check")  # these apply after the file's table, so they may change
_FREE = (*_FILTERS, "model", "device")


class About(Options):
    """What a file says of itself."""

    format: int = FORMAT
    width: int
    height: int
    precision: str
    calibration_name: str
    calibration_note: str
    given: Json  # the `Settings` that it was made with
    resolved: Json  # as `Engine.resolved_settings`


def is_exported(model: str) -> bool:
    """As against a network alone. Loading it in ONNX Runtime only to ask would take far longer."""
    if not model.lower().endswith(".onnx") or not (path := find_weights(model)).stat().st_size:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.rfind(METADATA_KEY.encode()) >= 0


class Exported(Engine):
    def __init__(self, settings: Settings, session: "InferenceSession", about: About) -> None:
        super().__init__(settings, tuple(about.resolved["model_classes"]))
        self._session, self._about = session, about
        self._outputs = [one.name for one in session.get_outputs() if one.name.startswith(TABLE_PREFIX)]
        self.calibration_name, self.calibration_note = about.calibration_name, about.calibration_note
        self.frame_size = about.width, about.height
        self.starts_cold = on_gpu = session.get_providers()[0] != "CPUExecutionProvider"
        self.batch_size = 8 if on_gpu else 1

    @classmethod
    def open(cls, given: Settings) -> "Exported":
        """A setting that is left at its default takes the value that the file was made with."""
        session = open_session(find_weights(given.model), given.device)
        try:
            content = json.loads(session.get_modelmeta().custom_metadata_map[METADATA_KEY])
            if content["format"] != FORMAT:
                raise ValueError(f"it has format {content['format']!r}, and this release reads format {FORMAT}")
            about = About.of(content)
            made = Settings.of(about.given)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"model: cannot use {given.model}: {error}") from None
        changes = {name: value for name, value in given if value != getattr(Settings(), name)}
        return cls(made, session, about).changed(made.model_copy(update={"device": given.device} | changes))

    @property
    def description(self) -> str:
        return f"{describe_session(self._session)}, {self._about.precision}"

    def table(self, pictures: Sequence[Picture], lap: Lap = untimed) -> Table:
        (height, width, _), (its_width, its_height) = pictures[0].shape, self.frame_size
        if (width, height) != self.frame_size:
            raise InputError(
                f"{self.settings.model} was exported for {its_width}×{its_height}, and the frame is {width}×{height}; "
                f"export it with --width {width} --height {height}"
            )
        outputs = self._session.run(self._outputs, {"image": np.stack(pictures)})
        lap("The exported pipeline")
        return {name.removeprefix(TABLE_PREFIX): output for name, output in zip(self._outputs, outputs)}

    def changed(self, settings: Settings) -> "Exported":
        for name, value in settings:
            if name not in _FREE and value not in (getattr(self.settings, name), self._about.resolved.get(name)):
                raise InputError(f"{name}: it is fixed in {settings.model}; give it to 'uq-tta export' instead")
        if settings.blind_check and not self._about.resolved["blind_check"]:
            raise InputError(f"blind_check: {settings.model} was exported without it")
        return Exported(settings, self._session, self._about)

    def resolved_settings(self) -> Json:
        own = self.settings.model_dump(mode="json", include={*_FREE})
        return self._about.resolved | own | {"classes": list(self.classes), "runtime": self.description}
