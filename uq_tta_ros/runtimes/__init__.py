"""How the passes run. A runtime makes the views and runs the network, and holds no part of the method."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib.util import find_spec

import torch

from uq_tta_ros.errors import InputError
from uq_tta_ros.models import Model
from uq_tta_ros.runtimes.cuda_graph import CudaGraph
from uq_tta_ros.runtimes.eager import Eager, Runtime
from uq_tta_ros.settings import Settings
from uq_tta_ros.stopwatch import Stopwatch

__all__ = ["Runtime", "start_runtime", "stopwatch_for", "torch_threads_for"]

log = logging.getLogger(__name__)


def start_runtime(model: Model, settings: Settings) -> Runtime:
    """Chooses device, runtime and precision, and moves the model there."""
    device, runtime = _device(settings.device, settings.runtime), settings.runtime
    if not model.traceable and (runtime not in ("auto", "eager") or settings.precision == "half"):
        raise InputError(f"{settings.model} runs only with runtime eager, at full precision")
    if runtime == "auto":
        runtime = "openvino" if device.type == "cpu" and model.traceable else "eager"
        if runtime == "openvino" and not find_spec("openvino"):
            log.warning("OpenVINO is not installed, so the slower plain PyTorch path runs: pip install openvino")
            runtime = "eager"
    if runtime == "eager":
        return Eager(model, device, half=settings.precision == "half")
    if (runtime == "cuda-graph") != (device.type == "cuda"):
        raise InputError(f"runtime {runtime} cannot run on device {device}")
    if runtime == "cuda-graph":
        return CudaGraph(model, device, half=settings.precision != "full")
    if not find_spec("openvino"):
        raise InputError("runtime openvino is not installed: pip install openvino")
    from uq_tta_ros.runtimes.openvino import OpenVino

    return OpenVino(model, settings.precision)


@contextmanager
def torch_threads_for(runtime: Runtime) -> Iterator[None]:
    """PyTorch does its share of a frame with the threads that the runtime leaves it, and with no gradients."""
    threads = torch.get_num_threads()
    torch.set_num_threads(runtime.torch_threads or threads)
    try:
        with torch.inference_mode(), true_fp32() if runtime.device.type == "cuda" else nullcontext():
            yield
    finally:
        torch.set_num_threads(threads)


@contextmanager
def true_fp32() -> Iterator[None]:
    """From Ampere on, cuDNN rounds fp32 convolutions to TF32, which has the precision of fp16, unless told not to."""
    allowed, torch.backends.cudnn.allow_tf32 = torch.backends.cudnn.allow_tf32, False
    try:
        yield
    finally:
        torch.backends.cudnn.allow_tf32 = allowed


def stopwatch_for(runtime: Runtime) -> Stopwatch:
    return Stopwatch(lambda: torch.cuda.synchronize(runtime.device) if runtime.device.type == "cuda" else None)


def _device(name: str, runtime: str) -> torch.device:
    if name == "auto":
        name = "cuda" if runtime != "openvino" and torch.cuda.is_available() else "cpu"
        if name == "cuda" and (fault := _fault(torch.device(name))):
            log.warning("The GPU is passed over: %s", fault)
            name = "cpu"
        log.info("Device auto chose %s", name)
    device = torch.device(name)
    if device.type == "cuda" and (fault := _fault(device)):
        raise InputError(f"device: {name} was asked for, but {fault}")
    return device


def _fault(gpu: torch.device) -> str:
    """A GPU is counted even if its driver is older than PyTorch's CUDA, so it is tried."""
    if (gpu.index or 0) >= torch.cuda.device_count():
        return f"PyTorch finds {torch.cuda.device_count()} CUDA GPUs"
    try:
        torch.ones(1, device=gpu).add(1).item()
    except (AssertionError, RuntimeError) as error:
        return f"PyTorch, built for CUDA {torch.version.cuda}, cannot use it: {str(error).splitlines()[0]}"
    return ""
