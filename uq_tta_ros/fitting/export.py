"""Writes the whole pipeline, calibration included, as one ONNX file."""

import tempfile
from importlib.util import find_spec
from pathlib import Path

import torch

from uq_tta_ros.checks import check_frame_size
from uq_tta_ros.detector import Detector, start_detector
from uq_tta_ros.errors import InputError
from uq_tta_ros.exported import METADATA_KEY, About
from uq_tta_ros.formats.protection import files_of, protect, write_whole
from uq_tta_ros.runtimes.agreement import sample_picture, tables_differ
from uq_tta_ros.runtimes.eager import Eager
from uq_tta_ros.runtimes.onnx_graph import to_onnx
from uq_tta_ros.settings import GivenSettings, Settings

_PLAIN = {"device": "cpu", "runtime": "eager", "precision": "full", "ranges": ""}


def export(
    out: Path, settings: GivenSettings | None = None, *, width: int = 1280, height: int = 720, overwrite: bool = False
) -> None:
    """The file is written only once ONNX Runtime has run it, and has agreed with the plain path."""
    given = Settings.of(settings or {})
    _check(out, given, width, height)
    protect(overwrite, out, inputs=files_of(settings))
    plan = start_detector({**(settings or {}), **_PLAIN}).plan
    if plan.model.runs_on:
        raise InputError(f"model: {given.model} is in ONNX already; export the checkpoint that it was made from")
    picture = sample_picture(width, height)
    expected = plan.table([picture])

    runtime = Eager(plan.model, plan.runtime.device, half=given.precision == "half")
    runtime.geometry, runtime.network = torch.float32, runtime.module
    model = to_onnx(plan.build(runtime, width, height), [plan.model, runtime.module], plan.chosen, given.min_score)
    about = About(
        width=width,
        height=height,
        precision="fp16" if given.precision == "half" else "fp32",
        calibration_name=plan.calibration_name,
        calibration_note=plan.calibration_note,
        given=given.model_dump(mode="json") | {"model": Path(given.model).name},
        resolved=plan.resolved_settings() | {"model": Path(given.model).name},
    )
    model.metadata_props.add(key=METADATA_KEY, value=about.model_dump_json())
    content = model.SerializeToString()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "trial.onnx").write_bytes(content)
        actual = Detector(model=Path(folder, "trial.onnx"), device="cpu").engine.table([picture])
    if difference := tables_differ(expected, actual):
        raise InputError(f"{out} is not written, since it disagrees with the plain path: {difference}")
    write_whole(out, content)


def _check(out: Path, settings: Settings, width: int, height: int) -> None:
    check_frame_size(width, height)
    if out.suffix.lower() != ".onnx":
        raise InputError(f"--out {out}: give FILE.onnx")
    if settings.precision == "int8":
        raise InputError("precision: int8 runs only with runtime openvino; export at full or half precision")
    if settings.resolved_method().dropout:
        raise InputError(f"method {settings.method} draws random masks, so it cannot be exported")
    if missing := [name for name in ("onnx", "onnxscript", "onnxruntime") if not find_spec(name)]:
        raise InputError(f"export needs the extra 'onnx': pip install {' '.join(missing)}")
