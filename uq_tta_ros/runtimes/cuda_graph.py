"""The whole pipeline on a GPU: one upload from pinned memory, one replay of a CUDA graph, and one download."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor
from torchvision.io import ImageReadMode, decode_jpeg

from uq_tta_ros.core.pipeline import Pipeline
from uq_tta_ros.core.sizes import Capacity
from uq_tta_ros.models import Model
from uq_tta_ros.pictures import Jpeg, Picture, UndecodableError
from uq_tta_ros.runtimes.agreement import sample_picture, tables_differ
from uq_tta_ros.runtimes.compiling import Compiler
from uq_tta_ros.runtimes.eager import Eager
from uq_tta_ros.runtimes.packing import Packed
from uq_tta_ros.settings import Method
from uq_tta_ros.stopwatch import Lap, untimed
from uq_tta_ros.tables import Table

log = logging.getLogger(__name__)
_FACTORS = (1, 2)  # of the usual capacity. A frame that overflows the last runs with exact sizes
_LINGER = 100  # batches for which the larger capacity is kept after it was last needed
_CAPTURE_AFTER, _COMPILE_AFTER = 2, 30  # batches of one shape
_MOST_GRAPHS, _IDLE = 16, 60.0  # seconds after which a graph may give way to another
_MOST_BATCH, _VIEW_PIXELS_PER_BYTE = 16, 1 / 2000  # so a batch takes about a tenth of the GPU's memory at most
_MOST_COPIERS = 6
_capturing = threading.Lock()  # no thread may wait for the whole device while another captures


class _Graph:
    """One captured run of a function, from its own input buffer to its own pinned result."""

    def __init__(self, function: Callable[[Tensor], Tensor], frames: Tensor) -> None:
        self.frames, self.graph, stream = frames, torch.cuda.CUDAGraph(), torch.cuda.Stream()
        with _capturing:
            # PyTorch asks for a warm-up on a side stream, so that no lazy set-up is captured.
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                self.result = function(frames).cpu().pin_memory()
            with torch.cuda.graph(self.graph, stream=stream, capture_error_mode="thread_local"):
                self.result.copy_(function(frames), non_blocking=True)

    def __call__(self) -> np.ndarray:
        self.graph.replay()
        torch.cuda.current_stream().synchronize()
        return self.result.numpy()


@dataclass
class _Shape:
    """What is kept for batches of one shape, with one capacity."""

    packed: Packed
    graph: _Graph
    pinned: Tensor
    uses: int = 0
    used: float = field(default_factory=time.monotonic)


class CudaGraphs(Eager):
    geometry = torch.float32
    decodes_jpeg = True

    def __init__(self, model: Model, device: torch.device, half: bool, compiling: bool) -> None:
        super().__init__(model, device, half)
        self.description = self.description.replace("eager PyTorch", "CUDA graph")
        self._compiler = Compiler(self._report) if compiling else None
        self._shapes: dict[tuple, _Shape] = {}
        self._seen, self._crowded = Counter[tuple](), Counter[tuple]()
        self._can_capture = True
        self._copiers = ThreadPoolExecutor(_MOST_COPIERS)

    def batch_size(self, method: Method, size: int) -> int:
        room = torch.cuda.get_device_properties(self.device).total_memory * _VIEW_PIXELS_PER_BYTE
        return max(1, min(_MOST_BATCH, int(room / (len(method.views) * size**2))))

    def prepare(self, pipeline: Pipeline, frames: int) -> None:
        with torch.cuda.device(self.device):
            self._capture(pipeline, frames, _FACTORS[0])

    def settle(self) -> None:
        if self._compiler:
            for shape in list(self._shapes.values()):
                if shape.uses > _CAPTURE_AFTER:
                    self._compile(shape)
            self._compiler.wait()

    def upload(self, pictures: Sequence[Picture], into: _Shape | None = None) -> Tensor:
        frames = into.graph.frames if into else self._frames(len(pictures), *pictures[0].shape[:2])
        jpegs = {index: one for index, one in enumerate(pictures) if isinstance(one, Jpeg)}
        arrays = [index for index in range(len(pictures)) if index not in jpegs]

        def staged(index: int) -> Tensor:
            if not into:
                return torch.from_numpy(pictures[index])
            np.copyto(
                into.pinned[index].numpy(), pictures[index]
            )  # PyTorch's copy can stall for milliseconds on its threads
            return into.pinned[index]

        for index, host in zip(arrays, (self._copiers.map if len(arrays) > 1 else map)(staged, arrays)):
            frames[index].copy_(host, non_blocking=True)
        if jpegs:
            frames[list(jpegs)] = self._decode(list(jpegs.values()))
        return frames

    def table(self, pipeline: Pipeline, pictures: Sequence[Picture], chosen: np.ndarray, lap: Lap = untimed) -> Table:
        # A graph has no stages to time, cannot draw dropout's masks on the host, and has no room for every anchor.
        method = pipeline.fusion.method
        factors = () if lap is not untimed or method.dropout or not method.selection else _FACTORS
        kind = pipeline.key, len(pictures)
        with torch.cuda.device(self.device):
            for factor in factors[-1:] if self._crowded[kind] else factors:
                if not (shape := self._shape(pipeline, len(pictures), factor)):
                    break
                self.upload(pictures, shape)
                table = shape.packed.unpack(shape.graph())
                load = table["load"].max()
                if load * factor > 1 or self._crowded[kind]:
                    self._crowded[kind] = _LINGER if load * factor > 1 else self._crowded[kind] - 1
                if load <= 1:
                    return table
            return super().table(pipeline, pictures, chosen, lap)

    def _shape(self, pipeline: Pipeline, frames: int, factor: int) -> _Shape | None:
        """None if this kind of batch has been too rare to be worth a graph, as in a folder of photographs."""
        key = pipeline.key, frames, factor
        if key not in self._shapes:
            if len(self._seen) > 100 * _MOST_GRAPHS:
                self._seen.clear()
            self._seen[key] += 1
            if len(self._shapes) >= _MOST_GRAPHS:
                self._shapes = {name: one for name, one in self._shapes.items() if time.monotonic() - one.used < _IDLE}
            if self._seen[key] <= _CAPTURE_AFTER or len(self._shapes) >= _MOST_GRAPHS or not self._can_capture:
                return None
            try:
                self._capture(pipeline, frames, factor)
            except RuntimeError as error:
                self._can_capture = False
                self._report(f"no more CUDA graphs can be built: {str(error).splitlines()[0]}")
                return None
        shape = self._shapes[key]
        shape.uses, shape.used = shape.uses + 1, time.monotonic()
        if shape.uses == _COMPILE_AFTER:
            self._compile(shape)
        return shape

    def _capture(self, pipeline: Pipeline, frames: int, factor: int) -> None:
        size, packed = pipeline.layout.size, Packed(pipeline, Capacity.for_views(len(pipeline.layout.views), factor))
        graph = _Graph(packed, self._frames(frames, size.height, size.width))
        pinned = torch.empty(graph.frames.shape, dtype=torch.uint8, pin_memory=True)
        self._shapes[pipeline.key, frames, factor] = _Shape(packed, graph, pinned)

    def _compile(self, shape: _Shape) -> None:
        def adopt(compiled: Callable[[Tensor], Tensor]) -> None:
            """On the compiler's thread, with buffers and a stream of its own, while frames keep coming."""
            frames, size = shape.graph.frames, shape.packed.pipeline.layout.size
            with (
                torch.inference_mode(),
                torch.cuda.device(self.device),
                torch.cuda.stream(torch.cuda.Stream(self.device)),
            ):
                sample = torch.from_numpy(sample_picture(size.width, size.height)).to(self.device).expand_as(frames)
                graph = _Graph(compiled, sample.contiguous())
                expected = shape.packed(sample).cpu().numpy()
                if difference := tables_differ(*map(shape.packed.unpack, (expected, graph()))):
                    raise ValueError(f"it disagrees with the uncompiled one: {difference}")
            with self._lock:
                shape.graph = graph

        if self._compiler:
            self._compiler.start(shape.packed, shape.graph.frames, f"{shape.packed.key} {self.description}", adopt)

    def _decode(self, jpegs: list[Jpeg]) -> Tensor:
        data = [torch.from_numpy(np.frombuffer(one.data, np.uint8)) for one in jpegs]
        try:
            with _capturing:
                return torch.stack(decode_jpeg(data, ImageReadMode.RGB, self.device)).flip(1).movedim(1, 3)
        except RuntimeError as error:
            raise UndecodableError(str(error)) from error

    def _frames(self, count: int, height: int, width: int) -> Tensor:
        return torch.zeros(count, height, width, 3, dtype=torch.uint8, device=self.device)

    def _report(self, trouble: str) -> None:
        log.warning("The GPU runs below its full speed, since %s", trouble)
        self.trouble = trouble
