"""The whole method as one function of tensors, from 8-bit frames to a table of calibrated objects."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from uq_tta_ros.core.blindness import SightCheck
from uq_tta_ros.core.candidates import Candidates
from uq_tta_ros.core.dropout import Dropout, seeded_dropout
from uq_tta_ros.core.fusion import Fusion
from uq_tta_ros.core.mask import Mask
from uq_tta_ros.core.pixels import Pixels
from uq_tta_ros.core.sizes import Sizes
from uq_tta_ros.core.views import Canvas, Layout
from uq_tta_ros.settings import Method
from uq_tta_ros.stopwatch import Lap, untimed

Network = Callable[[Tensor], Sequence[Tensor]]  # from RGB views (I, H, W, 3) to tensors with I first


class Decoding(NamedTuple):
    """What a model needs to know to turn its network's outputs into boxes."""

    canvas: Canvas
    floor: float  # boxes whose best score is no higher may be left out
    dropout: Dropout
    sizes: Sizes


class Decoded(NamedTuple):
    boxes: Tensor  # (B, A, 4) corners in pixels of the canvas
    scores: Tensor  # (B, A, classes)
    view: Tensor  # (B, A)

    @classmethod
    def join(cls, parts: Sequence["Decoded"]) -> "Decoded":
        return parts[0] if len(parts) == 1 else cls(*(torch.cat(column, 1) for column in zip(*parts)))


@dataclass(frozen=True, eq=False)
class Pipeline:
    """For BGR frames (B, H, W, 3) of one size. With `Padded` sizes, no step reads a value back from the device."""

    layout: Layout
    pixels: type[Pixels]
    network: Network
    decode: Callable[[Sequence[Tensor], Decoding], Decoded]
    fusion: Fusion
    mask: Mask | None
    sight: SightCheck | None
    key: str  # equal for pipelines that compute the same

    def __call__(self, frames: Tensor, sizes: Sizes) -> dict[str, Tensor]:
        """A `Table`."""
        frames = self.pixels.take(frames)
        return self.fusion(self.candidates(frames, sizes), sizes) | {"unseen": self.unseen(frames)}

    def candidates(self, frames: Tensor, sizes: Sizes, lap: Lap = untimed) -> Candidates:
        """The boxes of every view, in source pixels."""
        layout, method, views = self.layout, self.fusion.method, self.views(frames)
        lap("Views")
        outputs = [output.unflatten(0, views.shape[:2]) for output in self.network(views.flatten(0, 1))]
        lap("Network")
        decoding = Decoding(layout.canvas, method.selection, seeded_dropout(method.dropout), sizes)
        samples = [self.decode(outputs, decoding) for _ in range(method.samples)]
        passes = [one._replace(view=one.view * method.samples + index) for index, one in enumerate(samples)]
        candidates = to_candidates(Decoded.join(passes), layout, method, sizes)
        candidates = self.mask.outside(candidates) if self.mask else candidates
        lap("Decoding")
        return candidates

    def views(self, frames: Tensor) -> Tensor:
        """(B, V, H, W, 3) on the canvas."""
        frames = self.pixels.take(frames)
        frames = self.pixels.paint(frames, self.mask.hidden) if self.mask else frames
        return torch.stack(
            [self.layout.render(frames, index, self.pixels) for index in range(len(self.layout.views))], 1
        )

    def unseen(self, frames: Tensor) -> Tensor:
        """(B,) see `Table`."""
        if self.sight:
            return self.sight(self.pixels.take(frames), self.pixels)
        return frames.new_zeros(frames.shape[0], dtype=torch.int64)


def to_candidates(decoded: Decoded, layout: Layout, method: Method, sizes: Sizes) -> Candidates:
    """`decoded.view` numbers the passes: the view's index × the method's samples + the sample's."""
    best = decoded.scores.amax(2)
    # NaN is above no threshold, so it would otherwise pass for an empty scene.
    sound = (best.sum(1) + decoded.boxes.sum((1, 2))).abs() < torch.inf
    slots = sizes.take((best > method.selection) & sound[:, None], "candidates")
    boxes, scores, passes = map(slots.pick, decoded)
    boxes, whole = layout.to_source(boxes, passes // method.samples)
    bounds, zooms = (torch.stack([part] * method.samples, 1).flatten(0, 1) for part in (layout.bounds, layout.zooms))
    return Candidates(boxes, scores, passes, slots.filled & whole, sound, bounds, zooms, layout.size)
