"""The JSON file of a calibration."""

import json
from pathlib import Path
from typing import Literal

import torch
from pydantic import Field, model_validator
from torch import Tensor

from uq_tta_ros.calibrations.migration import from_format_1
from uq_tta_ros.checks import Options
from uq_tta_ros.core.calibration import BOX_OUTPUTS, Calibration, Layers, forward
from uq_tta_ros.core.features import WIDTHS
from uq_tta_ros.errors import InputError
from uq_tta_ros.settings import Method

FORMAT = 2
_Stack = list[list[list[float]]]


class Binding(Options):
    """Everything that shapes the clusters. A calibration holds only where all of it is the same."""

    weights_sha256: str
    method: Method
    size: int
    confusable: list[list[str]]

    def differences(self, other: "Binding") -> list[str]:
        words = {"weights_sha256": "weights", "method": "method or views"}
        return [words.get(name, name) for name, value in self if value != getattr(other, name)]


class CalibrationFile(Options):
    format: Literal[2] = 2
    name: str
    fitted_on: str
    licence: str
    bound_to: Binding
    classes: list[str]
    own_classes: list[str]
    features: list[str]
    ranges: list[list[float]] = Field(min_length=4, max_length=4)
    score: list[tuple[_Stack, _Stack]] = Field(min_length=1)
    box: list[tuple[_Stack, _Stack]] = Field(min_length=1)
    gate: tuple[float, float, float]

    @model_validator(mode="after")
    def _shapes_agree(self) -> "CalibrationFile":
        try:
            inputs = torch.zeros(2, sum(WIDTHS[name] for name in self.features) + len(self.own_classes))
            calibration = self.load(tuple(self.classes), torch.device("cpu"))
            inputs = calibration.standardise(inputs)
            outputs = [forward(layers, inputs).shape[1:] for layers in (calibration.score, calibration.box)]
        except (KeyError, RuntimeError, ValueError) as error:
            raise ValueError(f"its features and weights do not fit together ({error})") from None
        if outputs != [(2, 1), (2, sum(BOX_OUTPUTS))] or not inputs.isfinite().all():
            raise ValueError("its features and weights do not fit together")
        return self

    def load(self, names: tuple[str, ...], device: torch.device) -> Calibration:
        def layers(stored: list[tuple[_Stack, _Stack]]) -> Layers:
            return [(torch.tensor(w, device=device), torch.tensor(b, device=device)) for w, b in stored]

        return Calibration(
            classes=torch.tensor([name in self.classes for name in names], device=device),
            own_classes=torch.tensor([names.index(name) for name in self.own_classes], device=device).long(),
            features=tuple(self.features),
            ranges=torch.tensor(self.ranges, device=device),
            score=layers(self.score),
            box=layers(self.box),
            gate=torch.tensor(self.gate, device=device),
        )

    @classmethod
    def store(cls, calibration: Calibration, names: tuple[str, ...], **about: object) -> "CalibrationFile":
        def numbers(values: Tensor) -> list:
            return values.double().round(decimals=4).tolist()

        values = {
            "classes": [name for name, known in zip(names, calibration.classes) if known],
            "own_classes": [names[index] for index in calibration.own_classes],
            "features": calibration.features,
            "ranges": numbers(calibration.ranges),
            "score": [list(map(numbers, layer)) for layer in calibration.score],
            "box": [list(map(numbers, layer)) for layer in calibration.box],
            "gate": numbers(calibration.gate),
        }
        return cls.of(about | values)

    def text(self) -> str:
        """One line for each key, so that the description can be read above the weights."""
        content = self.model_dump(mode="json")
        lines = (f'"{key}": {json.dumps(value, separators=(",", ":"))}' for key, value in content.items())
        return "{\n" + ",\n".join(lines) + "\n}\n"


def read_calibration(path: Path) -> CalibrationFile:
    try:
        content = json.loads(path.read_bytes())
        if not isinstance(content, dict) or "format" not in content:
            raise ValueError("it is not a calibration file")
        if content["format"] not in (1, FORMAT):
            raise ValueError(f"it has format {content['format']!r}, and this release reads formats 1 to {FORMAT}")
        return CalibrationFile.of(from_format_1(content) if content["format"] == 1 else content)
    except (OSError, ValueError) as error:
        raise InputError(f"calibration: cannot use {path}: {error}") from None
