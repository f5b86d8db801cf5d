"""Chooses device, runtime and precision. A faster path is used only once it has agreed with the plain one."""

import logging
from collections.abc import Callable
from functools import cached_property
from importlib.util import find_spec

import numpy as np
import torch

from uq_tta_ros.core.pipeline import Pipeline
from uq_tta_ros.errors import InputError, first_line
from uq_tta_ros.models import Model
from uq_tta_ros.runtimes.agreement import outputs_differ, sample_picture, tables_differ
from uq_tta_ros.runtimes.cuda_graph import CudaGraphs
from uq_tta_ros.runtimes.eager import Eager, Runtime
from uq_tta_ros.runtimes.ranges import SHIPPED, Ranges, read_ranges
from uq_tta_ros.settings import SHIPPED_METHODS, Settings

log = logging.getLogger(__name__)
_FAST = {"cpu": "openvino", "cuda": "cuda-graph"}
PipelineFor = Callable[[Runtime], Pipeline]


class Runtimes:
    """Those of one loaded model. The paper's methods keep a higher precision, so there may be two."""

    def __init__(self, model: Model, settings: Settings, ranges: Ranges | None) -> None:
        if not model.traceable and (
            settings.runtime not in ("auto", "eager") or settings.precision in ("half", "int8")
        ):
            raise InputError(f"{settings.model} runs only with runtime eager, at its own precision")
        if ranges and ranges.weights_sha256 != model.digest:
            raise InputError(f"ranges: {settings.ranges} was made for other weights than {settings.model}")
        self.device = device = torch.device("cpu") if model.runs_on else _device(settings)
        if settings.runtime != "auto" and settings.runtime not in ("eager", _FAST[device.type]):
            raise InputError(f"runtime {settings.runtime} cannot run on device {device}")
        if settings.precision == "int8" and (device.type != "cpu" or settings.runtime == "eager"):
            raise InputError("precision: int8 runs only with runtime openvino, on a CPU")
        self.model, self._settings, self._given_ranges = model.to(device), settings, ranges
        self._chosen: dict[bool, tuple[Runtime, str]] = {}
        self._made: dict[str, Runtime] = {}

    def choose(self, settings: Settings, pipeline_for: PipelineFor) -> tuple[Runtime, str]:
        """With why a faster one was passed over, if one was."""
        coarse = settings.method in SHIPPED_METHODS
        if coarse not in self._chosen:
            self._chosen[coarse] = self._choose(coarse, pipeline_for)
        return self._chosen[coarse]

    def _choose(self, coarse: bool, pipeline_for: PipelineFor) -> tuple[Runtime, str]:
        runtime, precision = self._settings.runtime, self._settings.precision
        if runtime == "eager" or not self.model.traceable:
            return Eager(self.model, self.device, half=True) if precision == "half" else self._plain, ""
        if self.device.type == "cuda":
            return self._cuda_graph(coarse, pipeline_for)
        if not find_spec("openvino"):
            if runtime == "openvino" or precision == "int8":
                raise InputError("runtime openvino is not installed: pip install openvino")
            log.warning(why := "OpenVINO is not installed, so the slower plain PyTorch path runs: pip install openvino")
            return self._plain, why
        try:
            return self._openvino(coarse, pipeline_for)
        except InputError:
            raise
        except Exception as error:  # a new PyTorch can be ahead of OpenVINO's converter
            why = f"OpenVINO cannot convert the network: {first_line(error)}"
        if runtime == "openvino":
            raise InputError(why)
        log.warning("Running on %s, since %s", self._plain.description, why)
        return self._plain, why

    def _cuda_graph(self, coarse: bool, pipeline_for: PipelineFor) -> tuple[Runtime, str]:
        runtime, precision = self._settings.runtime, self._settings.precision
        half = precision == "half" or (precision == "auto" and coarse)
        return self._tried(
            f"the CUDA graph in {'fp16' if half else 'fp32'}",
            lambda: CudaGraphs(self.model, self.device, half, compiling=runtime == "auto"),
            lambda: self._plain,
            pipeline_for,
            required=runtime != "auto",
        )

    def _openvino(self, coarse: bool, pipeline_for: PipelineFor) -> tuple[Runtime, str]:
        from uq_tta_ros.runtimes import int8
        from uq_tta_ros.runtimes.openvino import OpenVino, convert, has_bf16

        precision = self._settings.precision
        if precision == "half" and not has_bf16():
            raise InputError("precision: half needs a CPU with bf16, and this one has none")

        def in_floats() -> Runtime:
            floats = "bf16" if has_bf16() and precision != "full" else "f32"
            if floats not in self._made:
                self._made[floats] = OpenVino(convert(self.model), floats)
            return self._made[floats]

        if not (precision == "int8" or (precision == "auto" and coarse and int8.chip_gains())):
            return in_floats(), ""
        ranges = self._given_ranges or read_ranges(SHIPPED)
        if ranges.weights_sha256 != self.model.digest:
            why = f"int8 needs ranges for {self._settings.model}, which 'uq-tta quantise' makes"
            if precision == "int8":
                raise InputError(f"precision: {why}")
            return in_floats(), why
        return self._tried(
            "int8",
            lambda: OpenVino(int8.quantise(convert(self.model), ranges), "int8"),
            in_floats,
            pipeline_for,
            required=precision == "int8",
        )

    def _tried(
        self,
        name: str,
        make: Callable[[], Runtime],
        otherwise: Callable[[], Runtime],
        pipeline_for: PipelineFor,
        required: bool,
    ) -> tuple[Runtime, str]:
        if name in self._made:
            return self._made[name], ""
        try:
            fast = make()
            if not (difference := self._difference(fast, pipeline_for)):
                return self._made.setdefault(name, fast), ""
            why = f"{name} disagrees with the plain path: {difference}"
        except Exception as error:  # neither CUDA nor OpenVINO has a common error type
            why = f"{name} cannot be built: {first_line(error)}"
        if required:
            raise InputError(why)
        slower = otherwise()
        log.warning("Running on %s, since %s", slower.description, why)
        return slower, why

    def _difference(self, fast: Runtime, pipeline_for: PipelineFor) -> str:
        tables, outputs, chosen = [], [], np.ones(len(self.model.names), bool)
        for runtime in (self._plain, fast):
            pipeline = pipeline_for(runtime)
            picture = sample_picture(*pipeline.layout.size[:2])
            with runtime.running():
                runtime.prepare(pipeline, 1)
                tables.append(runtime.table(pipeline, [picture], chosen))
                views = pipeline.views(runtime.upload([picture]))[0]
                # OpenVINO compiles for the number of views, so it is given all that it will see later.
                outputs.append(
                    [one[:1].float().clone() for one in pipeline.network(views if runtime is fast else views[:1])]
                )
        return outputs_differ(*outputs) or tables_differ(*tables)

    @cached_property
    def _plain(self) -> Runtime:
        return Eager(self.model, self.device, half=False)


def _device(settings: Settings) -> torch.device:
    name = settings.device
    if name == "auto":
        for_cpu = settings.runtime == "openvino" or settings.precision == "int8"
        name = "cuda" if not for_cpu and torch.cuda.is_available() else "cpu"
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
