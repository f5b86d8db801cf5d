"""Opens ONNX files in ONNX Runtime, on the best provider that is installed."""

import logging
import os
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

import platformdirs

from uq_tta_ros.errors import InputError

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

log = logging.getLogger(__name__)
_TENSORRT, _CUDA, _CPU = "TensorrtExecutionProvider", "CUDAExecutionProvider", "CPUExecutionProvider"


def onnxruntime() -> ModuleType:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # its Linux builds report to Microsoft unless this is set first
    try:
        import onnxruntime
    except ImportError:
        raise InputError("an ONNX model needs ONNX Runtime: pip install onnxruntime") from None
    return onnxruntime


def open_session(path: Path, device: str) -> "InferenceSession":
    library = onnxruntime()
    options = library.SessionOptions()
    options.log_severity_level = 4  # errors are raised too
    options.add_session_config_entry("session.force_spinning_stop", "1")  # between frames, the cores are the robot's
    options.enable_mem_pattern = False  # the sizes differ with each frame

    gpu = {"device_id": device.partition(":")[2] or "0"}
    engines = platformdirs.user_cache_path("uq_tta_ros") / "tensorrt"
    wanted = {
        _TENSORRT: gpu | {"trt_engine_cache_enable": "True", "trt_engine_cache_path": str(engines)},
        _CUDA: gpu | {"use_tf32": "0"},
    }
    installed = [name for name in wanted if name in library.get_available_providers() and device != "cpu"]
    if _TENSORRT in installed:
        engines.mkdir(parents=True, exist_ok=True)
    if installed and hasattr(library, "preload_dlls"):
        library.preload_dlls()  # finds CUDA and cuDNN where pip put them
    # A provider is listed even if its own libraries are missing, so each is tried.
    for skipped in range(len(installed) + 1):
        providers = [*((name, wanted[name]) for name in installed[skipped:]), _CPU]
        try:
            session = library.InferenceSession(str(path), options, providers=providers, enable_fallback=False)
            break
        except Exception as error:  # ONNX Runtime's errors have no common type
            cause = f"{str(error).strip().splitlines()[0]:.300}"
            if skipped == len(installed):
                raise InputError(f"model: ONNX Runtime cannot load {path}: {cause}") from None
            log.warning("%s is passed over: %s", installed[skipped], cause)
    if device.startswith("cuda") and session.get_providers()[0] == _CPU:
        raise InputError(f"device: {device} was asked for, but ONNX Runtime cannot use it; it needs onnxruntime-gpu")
    return session


def describe_session(session: "InferenceSession") -> str:
    return f"ONNX Runtime ({session.get_providers()[0].removesuffix('ExecutionProvider')})"
