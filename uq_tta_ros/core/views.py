"""Makes the views of a frame, and maps their boxes back to it."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from uq_tta_ros.core.boxes import FrameSize, clip, within
from uq_tta_ros.core.pixels import GREY, Pixels
from uq_tta_ros.settings import View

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
    steps: Tensor  # (V, 4) source pixels for each canvas pixel along a box's coordinates, negative if mirrored
    origins: Tensor  # (V, 4) where the canvas starts in the source
    bounds: Tensor  # (V, 4) see `Axis.bounds`
    zooms: Tensor  # (V,)

    def render(self, frames: Tensor, index: int, pixels: type[Pixels] = Pixels) -> Tensor:
        """One RGB view of BGR frames (B, H, W, 3), on the canvas."""
        view, (x, y) = self.views[index], self.axes[index]
        crop = pixels.recolour(frames, view)[:, y.start : y.stop, x.start : x.stop]
        image = pixels.resample(crop, x.length, y.length, view.mirror)
        left, right = x.pad, self.canvas.width - x.pad - x.length
        margins = (*((right, left) if view.mirror else (left, right)), y.pad, self.canvas.height - y.pad - y.length)
        return pad(image, (0, 0, *margins), value=GREY) if any(margins) else image

    def to_source(self, boxes: Tensor, view: Tensor) -> tuple[Tensor, Tensor]:
        """Canvas boxes (..., 4) in source pixels and clipped, and whether each is uncut and has an area."""
        steps, origins, bounds = (part[view] for part in (self.steps, self.origins, self.bounds))
        first, second = (boxes * steps + origins).split(2, -1)
        mapped = torch.cat([first.minimum(second), first.maximum(second)], -1)  # mirroring swaps the corners
        clipped = clip(mapped, self.size)
        return clipped, within(mapped, bounds) & (clipped[..., 2:] > clipped[..., :2]).all(-1)


def letterbox(width: int, height: int, size: int, stride: int) -> Canvas:
    """The frame at a long side of `size`, padded to a multiple of `stride`."""
    scale = size / max(width, height)
    return Canvas(*(math.ceil(max(1, round(side * scale)) / stride) * stride for side in (width, height)))


def lay_out(
    views: tuple[View, ...], size: FrameSize, canvas: Canvas, focus: tuple[float, float] = (0.5, 0.5)
) -> Layout:
    axes, rows, (focus_x, focus_y) = [], [], focus
    for view in views:
        x = _place(size.width, canvas.width, size.scale * view.zoom, focus_x + view.offset_x, view.shift)
        y = _place(size.height, canvas.height, size.scale * view.zoom, focus_y + view.offset_y, view.shift)
        step, origin = (-x.step, x.source(canvas.width)) if view.mirror else (x.step, x.source(0))
        (left, right), (top, bottom) = x.bounds(size.width, canvas.width), y.bounds(size.height, canvas.height)
        axes.append((x, y))
        rows.append(((step, y.step) * 2, (origin, y.source(0)) * 2, (left, top, right, bottom), view.zoom))
    return Layout(views, tuple(axes), size, canvas, *map(size.box.new_tensor, zip(*rows)))


def _place(frame: int, canvas: int, scale: float, centre: float, shift: int) -> Axis:
    length = max(1, round(frame * scale))
    if length <= canvas:
        return Axis(0, frame, length, min(max((canvas - length) // 2 + shift, 1 - length), canvas - 1))
    span = min(frame, max(1, round(canvas / scale)))
    start = min(max(round(centre * frame - span / 2 - shift / scale), 0), frame - span)
    return Axis(start, start + span, canvas, 0)
