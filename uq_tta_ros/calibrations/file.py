"""The JSON file of a calibration."""

import json
from pathlib import Path
from typing import Literal

import torch
from pydantic import Field, model_validator
from torch import Tensor

from uq_tta_ros.calibrations.migration import from_format_1
from uq_tta_ros.checks import Options
from uq_tta_ros.classes import common_name
from uq_tta_ros.core.calibration import BOX_OUTPUTS, Calibration, Layers, Stage, forward
from uq_tta_ros.core.conventions import TERMS
from uq_tta_ros.core.features import WIDTHS, Hypotheses
from uq_tta_ros.errors import InputError
from uq_tta_ros.settings import Method

FORMAT = 2
_CPU = torch.device("cpu")
_BORROWED = " (borrowed)"
_Stack = list[list[list[float]]]
_Terms = tuple[float, float, float]  # in the order of `TERMS`


class Binding(Options):
    """Everything that shapes the clusters. A calibration holds only where all of it is the same."""

    weights_sha256: str
    method: Method
    size: int
    confusable: list[list[str]]

    def differences(self, other: "Binding") -> list[str]:
        words = {"weights_sha256": "weights", "method": "method or views"}
        return [words.get(name, name) for name, value in self if value != getattr(other, name)]


class StoredStage(Options):
    """A `Stage`, with classes by name."""

    classes: list[str] | None  # None for all
    own_classes: list[str]
    features: list[str]
    ranges: list[list[float]] = Field(min_length=4, max_length=4)
    gate: tuple[float, float, float]
    convention_share: float = Field(0.0, ge=0)
    afresh: bool = False
    borrowed: bool = False
    score: list[tuple[_Stack, _Stack]]
    box: list[tuple[_Stack, _Stack]]

    @model_validator(mode="after")
    def _shapes_agree(self) -> "StoredStage":
        try:
            stage = self.load(("any",), _CPU)
            features = {name: torch.zeros(2, WIDTHS[name]) for name in self.features}
            inputs = stage.inputs(Hypotheses(torch.zeros(2).long(), features), torch.zeros(2))
            ensembles = (stage.score, 1), (stage.box, sum(BOX_OUTPUTS))
            agree = all(forward(layers, inputs).shape[1:] == (2, width) for layers, width in ensembles if layers)
        except (KeyError, RuntimeError, ValueError) as error:
            raise ValueError(f"its features and weights do not fit together ({error})") from None
        if not (agree and inputs.isfinite().all()):
            raise ValueError("its features and weights do not fit together")
        return self

    def load(self, names: tuple[str, ...], device: torch.device) -> Stage:
        def layers(stored: list[tuple[_Stack, _Stack]]) -> Layers:
            return [(torch.tensor(w, device=device), torch.tensor(b, device=device)) for w, b in stored]

        own = [[_known_as(name, self.own_classes, names) == one for one in self.own_classes] for name in names]
        return Stage(
            classes=torch.tensor(
                [self.classes is None or _known_as(name, self.classes, names) in self.classes for name in names],
                device=device,
            ),
            own_classes=torch.tensor(own, dtype=torch.bool, device=device),
            features=tuple(self.features),
            ranges=torch.tensor(self.ranges, device=device),
            score=layers(self.score),
            box=layers(self.box),
            gate=torch.tensor(self.gate, device=device),
            convention_share=self.convention_share,
            afresh=self.afresh,
            borrowed=self.borrowed,
        )

    @classmethod
    def store(cls, stage: Stage, names: tuple[str, ...]) -> "StoredStage":
        def numbers(values: Tensor) -> list:
            return (values.double().round(decimals=4) + 0).tolist()  # adding 0 turns -0.0 into 0.0

        return cls(
            classes=None if stage.classes.all() else [name for name, known in zip(names, stage.classes) if known],
            own_classes=[names[index] for index in stage.own_classes.T.nonzero()[:, 1]],
            features=list(stage.features),
            ranges=numbers(stage.ranges),
            score=[(numbers(weights), numbers(biases)) for weights, biases in stage.score],
            box=[(numbers(weights), numbers(biases)) for weights, biases in stage.box],
            gate=tuple(numbers(stage.gate)),
            convention_share=stage.convention_share,
            afresh=stage.afresh,
            borrowed=stage.borrowed,
        )


class Conventions(Options):
    """For some classes, the σ of each term for the left and right edges, the top and the bottom."""

    classes: list[str]  # empty for all others
    sides: _Terms
    top: _Terms
    bottom: _Terms


class CalibrationFile(Options):
    format: Literal[2] = 2
    name: str
    fitted_on: str
    licence: str
    bound_to: Binding
    conventions: list[Conventions] = Field(default_factory=list)
    sliver_doubt: float = 0.0
    stages: list[StoredStage] = Field(min_length=1)

    @model_validator(mode="after")
    def _starts_whole(self) -> "CalibrationFile":
        if not (self.stages[0].score and self.stages[0].box):
            raise ValueError("its first stage lacks weights")
        return self

    @property
    def borrowed(self) -> bool:
        return all(stage.borrowed for stage in self.stages)

    def load(self, names: tuple[str, ...], device: torch.device = _CPU) -> Calibration:
        sigmas = torch.zeros(len(names), 4, len(TERMS), device=device)
        for kind in sorted(self.conventions, key=lambda kind: bool(kind.classes)):
            rows = [index for index, name in enumerate(names) if not kind.classes or common_name(name) in kind.classes]
            sigmas[rows] = sigmas.new_tensor([kind.sides, kind.top, kind.sides, kind.bottom])
        return Calibration(tuple(stage.load(names, device) for stage in self.stages), sigmas, self.sliver_doubt)

    def lent_to(self, binding: Binding) -> "CalibrationFile":
        """For weights or views that it was not fitted with."""
        stages = [stage.model_copy(update={"borrowed": True}) for stage in self.stages]
        return self.model_copy(update={"name": self.name + _BORROWED, "bound_to": binding, "stages": stages})

    def extended(self, stage: StoredStage | None, name: str, fitted_on: str, licence: str) -> "CalibrationFile":
        """With what a user's frames taught, if anything. It holds this one whole, so no release can change it."""
        stages = [*self.stages, stage] if stage else self.stages
        about = {
            "name": name + _BORROWED * all(one.borrowed for one in stages),
            "fitted_on": f"{fitted_on}, {'starting from' if stage else 'which left unchanged'} {self.name}",
            "licence": f"{licence}. For {self.name}: {self.licence}",
        }
        return self.model_copy(update=about | {"stages": stages})

    def text(self) -> str:
        """One line for each key, so that the description can be read above the weights."""
        content = self.model_dump(mode="json")
        lines = (f'"{key}": {json.dumps(value, separators=(",", ":"))}' for key, value in content.items())
        return "{\n" + ",\n".join(lines) + "\n}\n"


def _known_as(name: str, known: list[str], names: tuple[str, ...]) -> str:
    """Another model's `Pedestrian` is a `person`, unless that model has both."""
    return name if name in known or common_name(name) in names else common_name(name)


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
