"""Plain PyTorch: the path that the faster ones are tested against."""

import copy
from collections.abc import Iterator, Sequence
from typing import Protocol

import torch
from torch import Tensor, nn

from uq_tta_ros.core.views import Layout
from uq_tta_ros.models import Model


class Runtime(Protocol):
    device: torch.device
    description: str
    torch_threads: int | None  # how many PyTorch may use meanwhile; None leaves that as it is

    def __call__(self, frame: Tensor, layout: Layout) -> Iterator[Sequence[Tensor]]:
        """The network's outputs for the views of an 8-bit RGB frame (H, W, 3), in order, in one batch or several.

        Each batch is valid only until the next is asked for.
        """


class FromBytes(nn.Module):
    """A network that takes views as they are rendered: 8-bit RGB (B, H, W, 3)."""

    def __init__(self, network: nn.Module, dtype: torch.dtype = torch.float32) -> None:
        super().__init__()
        self.network, self.dtype = network, dtype

    def forward(self, views: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.network(views.permute(0, 3, 1, 2).to(self.dtype) / 255))


class Eager:
    torch_threads: int | None = None

    def __init__(self, model: Model, device: torch.device, half: bool) -> None:
        self.device = device
        self.description = f"{device}, eager PyTorch, {'fp16' if half else 'fp32'}"
        network = model.to(device).network
        self.network = FromBytes(copy.deepcopy(network).half(), torch.float16) if half else FromBytes(network)
        self.network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.batched = device.type != "cpu"  # a CPU is faster on one view at a time, which stays in its cache

    def __call__(self, frame: Tensor, layout: Layout) -> Iterator[Sequence[Tensor]]:
        frame, views = frame.to(self.device), range(len(layout.views))
        for batch in [views] if self.batched else [[index] for index in views]:
            yield self.run(frame, layout, batch)

    def run(self, frame: Tensor, layout: Layout, views: Sequence[int]) -> Sequence[Tensor]:
        return self.network(torch.stack([layout.render(frame, index) for index in views]))
