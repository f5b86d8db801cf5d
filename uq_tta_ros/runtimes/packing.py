"""The pipeline with fixed sizes, from frames to one tensor, so that its whole result is one download."""

import math

import numpy as np
import torch
from torch import Tensor

from uq_tta_ros.core.pipeline import Pipeline
from uq_tta_ros.core.sizes import Capacity, Padded
from uq_tta_ros.tables import Table


class Packed:
    def __init__(self, pipeline: Pipeline, capacity: Capacity) -> None:
        self.pipeline, self.capacity, self.key = pipeline, capacity, f"{pipeline.key} {capacity}"
        self._columns: dict[str, tuple[tuple[int, ...], type]] = {}  # known once it has run

    def __call__(self, frames: Tensor) -> Tensor:
        """(B, values) in fp32, which holds every whole number here exactly."""
        sizes = Padded(self.capacity)
        table = self.pipeline(frames, sizes) | {"load": sizes.load}
        kinds = {torch.bool: bool, torch.int64: np.int64}
        self._columns = {name: (tuple(one.shape), kinds.get(one.dtype, np.float32)) for name, one in table.items()}
        return torch.cat([one.reshape(len(frames), -1).float() for one in table.values()], 1)

    def unpack(self, values: np.ndarray) -> Table:
        """A `Table` that shares no memory with the values, with `Padded.load` as `load`."""
        table, start = Table(), 0
        for name, (shape, kind) in self._columns.items():
            stop = start + math.prod(shape[1:])
            part = values[:, start:stop].reshape(shape)
            table[name], start = part.astype(kind), stop
        return table
