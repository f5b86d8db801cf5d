"""OpenVINO on the CPU: views run side by side, each starting as soon as it is rendered."""

import logging
import sys
import tempfile
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

import platformdirs
import torch
from torch import Tensor

from uq_tta_ros.core.views import Canvas, Layout
from uq_tta_ros.errors import InputError
from uq_tta_ros.models import Model
from uq_tta_ros.runtimes.eager import FromBytes
from uq_tta_ros.runtimes.opencv import OpenCvPixels

# OpenVINO sends analytics through this package, and uses a silent stub when it cannot be imported.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
import openvino  # noqa: E402

log = logging.getLogger(__name__)
_CACHE_FORMAT = 1  # raise it when a model's `network` changes


class OpenVino:
    device = torch.device("cpu")
    torch_threads: int | None = 1  # PyTorch's idle threads spin, which would nearly halve OpenVINO's speed

    def __init__(self, model: Model, precision: str) -> None:
        self.core = openvino.Core()
        native = "BF16" in self.core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        if precision == "half" and not native:
            raise InputError("precision: half needs a CPU with bf16, and this one has none")
        self.precision = "bf16" if native and precision != "full" else "f32"
        self.description = f"cpu, OpenVINO, {self.precision}"
        self.network = self._convert(model)
        _, self.cores = self.core.get_property("CPU", "RANGE_FOR_STREAMS")
        self._compiled = lru_cache(maxsize=6)(self._compile)

    def __call__(self, frame: Tensor, layout: Layout) -> Iterator[Sequence[Tensor]]:
        requests = self._requests(layout.canvas, len(layout.views))
        try:
            for index, request in enumerate(requests):
                request.get_input_tensor().data[0] = layout.render(frame, index, OpenCvPixels).numpy()
                request.start_async()
            for request in requests:
                request.wait()
                yield [torch.from_numpy(output.data) for output in request.output_tensors]
        finally:
            for request in requests:
                request.wait()  # a frame that failed must not leave them busy

    def _requests(self, canvas: Canvas, views: int) -> list[openvino.InferRequest]:
        # As many streams as share the views out evenly, so that no core waits for a last, lone view.
        streams = max(count for count in range(1, min(views, self.cores) + 1) if views % count == 0)
        compiled, requests = self._compiled(canvas, streams)
        requests += [compiled.create_infer_request() for _ in range(views - len(requests))]
        return requests[:views]

    def _compile(self, canvas: Canvas, streams: int) -> tuple[openvino.CompiledModel, list[openvino.InferRequest]]:
        """For one canvas size, which runs a quarter faster than a network that takes any size."""
        network = self.network.clone()
        network.reshape([1, canvas.height, canvas.width, 3])
        options = {"INFERENCE_PRECISION_HINT": self.precision, "NUM_STREAMS": streams, "ENABLE_CPU_PINNING": False}
        return self.core.compile_model(network, "CPU", options), []

    def _convert(self, model: Model) -> openvino.Model:
        """The network for any canvas size. Tracing takes seconds, so the result is kept on disk."""
        version = openvino.__version__.partition("-")[0]
        cached = (
            platformdirs.user_cache_path("uq_tta_ros") / f"openvino-{version}-{_CACHE_FORMAT}-{model.digest[:24]}.zip"
        )
        if cached.exists():
            try:
                return self._read(cached)
            except Exception:  # neither library has a common error type
                log.warning("The cache %s is damaged, so it is made again", cached)
        example = torch.zeros(1, 2 * model.stride, 3 * model.stride, 3, dtype=torch.uint8)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the tracer's remarks are not the user's concern
            network = openvino.convert_model(FromBytes(model.network).eval(), example_input=example)
        try:
            _write(network, cached)
            # In bf16 a network that was read gives slightly other numbers, and a first run must equal the next.
            return self._read(cached)
        except (OSError, RuntimeError) as error:
            log.debug("The converted network is not cached: %s", error)
        return network

    def _read(self, cached: Path) -> openvino.Model:
        """A zip file has checksums, which OpenVINO's own files lack."""
        with zipfile.ZipFile(cached) as archive:
            if archive.comment != cached.name.encode():
                raise RuntimeError("it is another network's")
            return self.core.read_model(archive.read("network.xml"), archive.read("network.bin"))


def _write(network: openvino.Model, cached: Path) -> None:
    cached.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cached.parent) as folder:
        openvino.save_model(network, Path(folder, "network.xml"), compress_to_fp16=False)
        with zipfile.ZipFile(Path(folder, "new.zip"), "w") as archive:
            archive.comment = cached.name.encode()
            for name in ("network.xml", "network.bin"):
                archive.write(Path(folder, name), name)
        Path(folder, "new.zip").replace(cached)
