"""Views and network replayed as one captured CUDA graph.

Its outputs cover every cell, so no buffer limits the number of boxes.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor

from uq_tta_ros.core.views import Layout
from uq_tta_ros.models import Model
from uq_tta_ros.runtimes.eager import Eager


class _Capture(NamedTuple):
    graph: torch.cuda.CUDAGraph
    frame: Tensor
    outputs: Sequence[Tensor]


class CudaGraph(Eager):
    def __init__(self, model: Model, device: torch.device, half: bool) -> None:
        super().__init__(model, device, half)
        self.description = self.description.replace("eager PyTorch", "CUDA graph")
        self._captured = lru_cache(maxsize=8)(self._capture)

    def __call__(self, frame: Tensor, layout: Layout) -> Iterator[Sequence[Tensor]]:
        with torch.cuda.device(self.device):
            capture = self._captured(layout)
            capture.frame.copy_(frame)
            capture.graph.replay()
        yield capture.outputs

    def _capture(self, layout: Layout) -> _Capture:
        frame = torch.zeros(layout.size.height, layout.size.width, 3, dtype=torch.uint8, device=self.device)
        views = range(len(layout.views))
        # PyTorch asks for a warm-up on a side stream, so that no lazy set-up is captured.
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(3):
                self.run(frame, layout, views)
        torch.cuda.current_stream().wait_stream(stream)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            outputs = self.run(frame, layout, views)
        return _Capture(graph, frame, outputs)
