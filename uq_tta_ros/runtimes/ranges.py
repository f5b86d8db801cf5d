"""The range of each convolution's input, which int8 needs: measured on frames, and kept in a small JSON file."""

import json
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from uq_tta_ros.checks import Options
from uq_tta_ros.errors import InputError
from uq_tta_ros.models import Model
from uq_tta_ros.runtimes.eager import FromLevels

SHIPPED = Path(__file__).with_name("ranges-yolov5s.json")
_SHARE_UNCLIPPED = 0.9  # of the views, in each layer. Clipping harms far more than coarser steps do


class Range(Options):
    low: float = Field(le=0)
    high: float = Field(gt=0)
    means: list[float]  # of each channel, to take the bias out of the rounded weights


class Ranges(Options):
    format: Literal[1] = 1
    weights_sha256: str
    measured_on: str
    layers: dict[str, Range]  # by the convolution's name in the model's network

    def text(self) -> str:
        return json.dumps(self.model_dump(), separators=(",", ":")).replace("},", "},\n") + "\n"


def read_ranges(path: Path) -> Ranges:
    try:
        return Ranges.of(json.loads(path.read_bytes()))
    except (OSError, ValueError) as error:
        raise InputError(f"ranges: cannot use {path}: {error}") from None


def measure_ranges(model: Model, views: Iterable[Tensor], measured_on: str) -> Ranges:
    """Over RGB views (1, H, W, 3)."""
    lows, highs, sums = defaultdict(list), defaultdict(list), defaultdict(lambda: torch.zeros(()))  # type: ignore[var-annotated]

    def note(name: str, _: nn.Module, inputs: tuple[Tensor]) -> None:
        lows[name].append(float(inputs[0].amin()))
        highs[name].append(float(inputs[0].amax()))
        sums[name] = sums[name] + inputs[0].mean((0, 2, 3)).cpu()

    layers = {name: layer for name, layer in model.network.named_modules() if isinstance(layer, nn.Conv2d)}
    hooks = [layer.register_forward_pre_hook(partial(note, name)) for name, layer in layers.items()]
    try:
        with torch.inference_mode():
            for view in views:
                FromLevels(model.network)(view)
    finally:
        for hook in hooks:
            hook.remove()
    measured = {
        name: Range(
            low=round(min(0, *lows[name]), 4),
            high=round(max(1e-4, float(torch.tensor(highs[name]).quantile(_SHARE_UNCLIPPED))), 4),
            means=[round(mean, 3) for mean in (sums[name] / len(highs[name])).tolist()],
        )
        for name in highs
    }
    return Ranges(weights_sha256=model.digest, measured_on=measured_on, layers=measured)
