"""The network in OpenVINO on the CPU, with a frame's views side by side on its cores."""

import logging
import sys
import tempfile
import warnings
import zipfile
from collections import OrderedDict
from pathlib import Path

import numpy as np
import platformdirs
import torch
from torch import Tensor

from uq_tta_ros.models import Model
from uq_tta_ros.runtimes.eager import FromLevels, Runtime
from uq_tta_ros.runtimes.opencv import OpenCvPixels

# OpenVINO sends analytics through this package, and uses a silent stub when it cannot be imported.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
import openvino  # noqa: E402

log = logging.getLogger(__name__)
_CACHE_FORMAT = 3  # raise it when a model's `network` changes
_MOST_COMPILED = 48  # frames of all shapes have 39 canvases between them at a size of 640
_MOST_READY = 6  # the others give their buffers back


def has_bf16() -> bool:
    return "BF16" in openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


class OpenVino(Runtime):
    pixels = OpenCvPixels
    torch_threads = 1  # PyTorch's idle threads spin, which would nearly halve OpenVINO's speed

    def __init__(self, network: openvino.Model, precision: str) -> None:
        """`precision` is f32, bf16, or int8 for a network that has been quantised."""
        super().__init__(torch.device("cpu"), f"OpenVINO, {precision}")
        self.core, self.converted, self.network = openvino.Core(), network, self._infer
        self.floats = "f32" if precision == "int8" else precision
        _, self.cores = self.core.get_property("CPU", "RANGE_FOR_STREAMS")
        self._compiled: OrderedDict[tuple, openvino.CompiledModel] = OrderedDict()
        self._requests: OrderedDict[tuple, list[openvino.InferRequest]] = OrderedDict()
        self._buffers: list[np.ndarray] = []

    def _infer(self, views: Tensor) -> list[Tensor]:
        """The outputs are valid until the next call."""
        count, height, width, _ = views.shape
        # As many streams as share the views out evenly, so that no core waits for a last, lone view.
        streams = max(number for number in range(1, min(count, self.cores) + 1) if count % number == 0)
        requests = self._requests_for((height, width, streams), count)
        shapes = [(count, *tuple(output.shape)[1:]) for output in requests[0].model_outputs]
        if shapes != [buffer.shape for buffer in self._buffers]:
            self._buffers = [np.empty(shape, np.float32) for shape in shapes]
        try:
            for index, (request, view) in enumerate(zip(requests, views.numpy())):
                request.set_input_tensor(openvino.Tensor(view[None], shared_memory=True))
                for port, buffer in enumerate(self._buffers):
                    request.set_output_tensor(port, openvino.Tensor(buffer[index, None], shared_memory=True))
                request.start_async()
        finally:
            for request in requests:
                request.wait()
        return list(map(torch.from_numpy, self._buffers))

    def _requests_for(self, key: tuple[int, int, int], count: int) -> list[openvino.InferRequest]:
        self._compiled[key] = self._compiled.pop(key, None) or self._compile(*key)
        self._requests[key] = requests = self._requests.pop(key, [])
        requests += [self._compiled[key].create_infer_request() for _ in range(count - len(requests))]
        if len(self._requests) > _MOST_READY:
            self._compiled[self._requests.popitem(last=False)[0]].release_memory()
        if len(self._compiled) > _MOST_COMPILED:
            self._compiled.popitem(last=False)
        return requests[:count]

    def _compile(self, height: int, width: int, streams: int) -> openvino.CompiledModel:
        """For one canvas. A network that takes any size is a quarter slower, and in int8 gives wrong numbers."""
        network = self.converted.clone()
        network.reshape([1, height, width, 3])
        options = {"INFERENCE_PRECISION_HINT": self.floats, "NUM_STREAMS": streams, "ENABLE_CPU_PINNING": False}
        return self.core.compile_model(network, "CPU", options)


def convert(model: Model) -> openvino.Model:
    """The network for any canvas size. Tracing takes seconds, so the result is kept on disk."""
    version = openvino.__version__.partition("-")[0]
    cached = platformdirs.user_cache_path("uq_tta_ros") / f"openvino-{version}-{_CACHE_FORMAT}-{model.digest[:24]}.zip"
    if cached.exists():
        try:
            return _read(cached)
        except Exception:  # neither library has a common error type
            log.warning("The cache %s is damaged, so it is made again", cached)
    network = _traced(model)
    try:
        _write(network, cached)
        # In bf16 a network that was read gives slightly other numbers, and a first run must equal the next.
        return _read(cached)
    except (OSError, RuntimeError) as error:
        log.debug("The converted network is not cached: %s", error)
    return network


def _traced(model: Model) -> openvino.Model:
    """Each convolution has its layer's name, by which int8 finds its range."""
    example = torch.zeros(1, 4 * model.stride, 6 * model.stride, 3, dtype=torch.uint8)
    sides = {axis: model.stride * torch.export.Dim(f"side{axis}", min=2, max=4096) for axis in (1, 2)}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracer's remarks are not the user's concern
        program = torch.export.export(
            FromLevels(model.network).eval(), (example,), dynamic_shapes=[sides], strict=False
        )
        network = openvino.convert_model(program)
    layers = ((name, layer) for name, layer in model.network.named_modules() if isinstance(layer, torch.nn.Conv2d))
    names = {layer.weight.detach().numpy().tobytes(): name for name, layer in layers}
    for node in network.get_ordered_ops():
        if node.get_type_name() == "Convolution" and isinstance(
            weights := node.input_value(1).get_node(), openvino.op.Constant
        ):
            node.set_friendly_name(names.get(weights.data.tobytes(), node.get_friendly_name()))
    return network


def _read(cached: Path) -> openvino.Model:
    """A zip file has checksums, which OpenVINO's own files lack."""
    with zipfile.ZipFile(cached) as archive:
        if archive.comment != cached.name.encode():
            raise RuntimeError("it is another network's")
        return openvino.Core().read_model(archive.read("network.xml"), archive.read("network.bin"))


def _write(network: openvino.Model, cached: Path) -> None:
    cached.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cached.parent) as folder:
        openvino.save_model(network, Path(folder, "network.xml"), compress_to_fp16=False)
        with zipfile.ZipFile(Path(folder, "new.zip"), "w") as archive:
            archive.comment = cached.name.encode()
            for name in ("network.xml", "network.bin"):
                archive.write(Path(folder, name), name)
        Path(folder, "new.zip").replace(cached)
