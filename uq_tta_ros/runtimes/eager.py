"""Plain PyTorch with exact sizes: the path that the faster ones are checked against."""

import copy
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

import numpy as np
import torch
from torch import Tensor, nn

from uq_tta_ros.core.pipeline import Network, Pipeline
from uq_tta_ros.core.pixels import Pixels
from uq_tta_ros.core.sizes import Exact
from uq_tta_ros.models import Model
from uq_tta_ros.pictures import Picture
from uq_tta_ros.settings import Method
from uq_tta_ros.stopwatch import Lap, untimed
from uq_tta_ros.tables import Table, proves_sight

# A frame is only ever read, so one that lies in a message's bytes needs no copy.
warnings.filterwarnings("ignore", "The given NumPy array is not writable", module=r"uq_tta_ros\.runtimes")


class Runtime:
    """What all have in common. Each gives a `network`, and may run the rest in a way of its own."""

    network: Network
    pixels: type[Pixels] = Pixels
    geometry = torch.float64  # of boxes and covariances
    torch_threads: int | None = None  # how many PyTorch may use meanwhile; None leaves that as it is
    decodes_jpeg = False
    trouble = ""  # what has kept it from its full speed since it started

    def __init__(self, device: torch.device, description: str) -> None:
        self.device, self.description = device, f"{device}, {description}"
        self._lock = threading.RLock()  # its buffers hold one batch at a time

    def batch_size(self, method: Method, size: int) -> int:
        return 1

    def prepare(self, pipeline: Pipeline, frames: int) -> None:
        """Builds now what it would otherwise build once batches of this many frames have kept coming."""

    def settle(self) -> None:
        """Returns once it has its full speed for what it has run so far. That may take minutes."""

    @contextmanager
    def running(self) -> Iterator[None]:
        """Around any use of it."""
        with self._lock, torch.inference_mode(), true_fp32() if self.device.type == "cuda" else nullcontext():
            threads = torch.get_num_threads()
            if self.torch_threads:
                torch.set_num_threads(self.torch_threads)
            try:
                yield
            finally:
                if self.torch_threads:
                    torch.set_num_threads(threads)

    def upload(self, pictures: Sequence[Picture]) -> Tensor:
        frames = [torch.from_numpy(picture).to(self.device) for picture in pictures]
        return frames[0][None] if len(frames) == 1 else torch.stack(frames)

    def table(self, pipeline: Pipeline, pictures: Sequence[Picture], chosen: np.ndarray, lap: Lap = untimed) -> Table:
        """`chosen` is a mask over the classes."""
        if lap is not untimed and self.device.type == "cuda":
            lap = _after_waiting(lap, self.device)
        frames = self.upload(pictures)
        table = to_host(pipeline.fusion(pipeline.candidates(frames, Exact(), lap), Exact(), lap))
        if proves_sight(table, chosen).all():  # then the picture's own verdict cannot matter
            return table | {"unseen": np.zeros(len(pictures), int)}
        return table | to_host({"unseen": pipeline.unseen(frames)})


class FromLevels(nn.Module):
    """A network that takes views as they are rendered: RGB (I, H, W, 3) from 0 to 255."""

    def __init__(self, network: nn.Module, dtype: torch.dtype = torch.float32) -> None:
        super().__init__()
        self.network, self.dtype = network, dtype

    def forward(self, views: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.network(views.permute(0, 3, 1, 2).to(self.dtype) / 255))


class Eager(Runtime):
    def __init__(self, model: Model, device: torch.device, half: bool) -> None:
        super().__init__(device, model.runs_on or f"eager PyTorch, {'fp16' if half else 'fp32'}")
        self.module = (
            FromLevels(copy.deepcopy(model.network).half(), torch.float16) if half else FromLevels(model.network)
        )
        self.module.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.network = self._each_view if device.type == "cpu" else self.module

    def _each_view(self, views: Tensor) -> list[Tensor]:
        """A CPU is faster on one view at a time, which stays in its cache."""
        return [torch.cat(parts) for parts in zip(*map(self.module, views.split(1)))]


def to_host(table: dict[str, Tensor]) -> Table:
    return {name: values.cpu().numpy() for name, values in table.items()}


@contextmanager
def true_fp32() -> Iterator[None]:
    """From Ampere on, cuDNN rounds fp32 convolutions to TF32, which has the precision of fp16, unless told not to."""
    allowed, torch.backends.cudnn.allow_tf32 = torch.backends.cudnn.allow_tf32, False
    try:
        yield
    finally:
        torch.backends.cudnn.allow_tf32 = allowed


def _after_waiting(lap: Lap, device: torch.device) -> Lap:
    def wait_and_tell(stage: str) -> None:
        torch.cuda.current_stream(device).synchronize()
        lap(stage)

    return wait_and_tell
