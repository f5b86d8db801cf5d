"""Makes the views of a frame, and maps their boxes back to it."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from uq_tta_ros.core.boxes import clip, within
from uq_tta_ros.core.candidates import Candidates, FrameSize
from uq_tta_ros.core.pixels import Pixels
from uq_tta_ros.settings import View

GREY = 114  # what YOLO pads with
CUT_MARGIN = 4  # a box this many network pixels from a crop's edge counts as cut by it


class Canvas(NamedTuple):
    """The size of the network's input."""

    width: int
    height: int


class Axis(NamedTuple):
    """Source pixels `start:stop` are resized to `length` pixels, and laid on the canvas from `pad` on."""

    start: int
    stop: int
    length: int
    pad: int

    @property
    def step(self) -> float:
        """Source pixels for each canvas pixel."""
        return (self.stop - self.start) / self.length

    def source(self, position: float) -> float:
        return self.start + (position - self.pad) * self.step

    def bounds(self, frame: int, canvas: int) -> tuple[float, float]:
        """Where a box may lie, in source pixels, without having been cut."""
        low = self.source(max(self.pad, 0) + CUT_MARGIN) if self.start > 0 or self.pad < 0 else -math.inf
        cut = self.stop < frame or self.pad + self.length > canvas
        return low, self.source(canvas - CUT_MARGIN) if cut else math.inf


@dataclass(frozen=True, eq=False)
class Layout:
    """Where each view of a frame of one size lies on the canvas that they all share."""

    views: tuple[View, ...]
    axes: tuple[tuple[Axis, Axis], ...]  # x and y for each view
    size: FrameSize
    canvas: Canvas

    def render(self, frame: Tensor, index: int, pixels: type[Pixels] = Pixels) -> Tensor:
        """One view of an 8-bit RGB frame (H, W, 3), on the canvas."""
        view, (x, y) = self.views[index], self.axes[index]
        crop = pixels.recolour(frame, view)[y.start : y.stop, x.start : x.stop]
        image = pixels.resample(crop, x.length, y.length, view.mirror)
        left, right = x.pad, self.canvas.width - x.pad - x.length
        across = (right, left) if view.mirror else (left, right)
        return pad(image, (0, 0, *across, y.pad, self.canvas.height - y.pad - y.length), value=GREY)

    def to_source(self, boxes: Tensor, scores: Tensor, passes: Tensor, samples: int = 1) -> Candidates:
        """Canvas boxes (M, 4) in source pixels and clipped, less those that are cut or have no area.

        `passes` (M,) is the view's index × `samples` + the sample's.
        """
        steps, origins, bounds, zooms = (
            part.to(boxes.device).repeat_interleave(samples, dim=0) for part in self._placements
        )
        corners = boxes.double().unflatten(1, (2, 2)) * steps[passes, None] + origins[passes, None]
        mapped = torch.cat([corners.amin(1), corners.amax(1)], dim=1)  # mirroring swaps the corners
        uncut = within(mapped, bounds[passes])
        mapped = clip(mapped, self.size)
        kept = uncut & (mapped[:, 2:] > mapped[:, :2]).all(1)
        return Candidates(mapped, scores, passes, bounds, zooms, self.size)[kept.nonzero()[:, 0]]

    @cached_property
    def _placements(self) -> list[Tensor]:
        """For each view: step (V, 2) and origin (V, 2) in x and y, bounds (V, 4), and zoom (V,)."""
        rows = []
        for view, (x, y) in zip(self.views, self.axes):
            step, origin = (-x.step, x.source(self.canvas.width)) if view.mirror else (x.step, x.source(0))
            left, right = x.bounds(self.size.width, self.canvas.width)
            top, bottom = y.bounds(self.size.height, self.canvas.height)
            rows.append(((step, y.step), (origin, y.source(0)), (left, top, right, bottom), view.zoom))
        return [torch.tensor(part, dtype=torch.float64, device="cpu") for part in zip(*rows)]


@lru_cache(maxsize=32)
def lay_out(
    views: tuple[View, ...], width: int, height: int, size: int, stride: int, focus: tuple[float, float] = (0.5, 0.5)
) -> Layout:
    """The canvas is the frame letterboxed to a long side of `size`, padded to a multiple of `stride`."""
    scale, (focus_x, focus_y) = size / max(width, height), focus
    across, down = (math.ceil(max(1, round(side * scale)) / stride) * stride for side in (width, height))
    axes = tuple(
        (
            _place(width, across, scale * view.zoom, focus_x + view.offset_x, view.shift),
            _place(height, down, scale * view.zoom, focus_y + view.offset_y, view.shift),
        )
        for view in views
    )
    return Layout(views, axes, FrameSize(width, height, scale), Canvas(across, down))


def _place(frame: int, canvas: int, scale: float, centre: float, shift: int) -> Axis:
    length = max(1, round(frame * scale))
    if length <= canvas:
        return Axis(0, frame, length, min(max((canvas - length) // 2 + shift, 1 - length), canvas - 1))
    span = min(frame, max(1, round(canvas / scale)))
    start = min(max(round(centre * frame - span / 2 - shift / scale), 0), frame - span)
    return Axis(start, start + span, canvas, 0)
