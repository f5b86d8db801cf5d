"""What the detector is timed against."""

import contextlib
import copy
import io
import json
import logging
import warnings
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torchvision.transforms.v2 import functional as transforms

from uq_tta_ros.core.pipeline import Decoded, Decoding, to_candidates
from uq_tta_ros.core.sizes import Exact
from uq_tta_ros.core.views import letterbox
from uq_tta_ros.detections import Detections
from uq_tta_ros.detector import Detector
from uq_tta_ros.models.library import ultralytics
from uq_tta_ros.runtimes.eager import Runtime
from uq_tta_ros.runtimes.opencv import OpenCvPixels
from uq_tta_ros.settings import View

log = logging.getLogger(__name__)
Contestant = Callable[[np.ndarray], object]
PAPER_LOOP, PREDICT = "the paper's loop", "Ultralytics predict()"
PEERS_NOTE = "Ultralytics runs its YOLOv5s architecture untrained, so it has no boxes to sort, which flatters it."


class _PapersPixels(OpenCvPixels):
    """torchvision augments an RGB frame, and OpenCV letterboxes it."""

    @staticmethod
    def resample(rgb: Tensor, width: int, height: int, mirror: bool = False) -> Tensor:
        return torch.from_numpy(cv2.resize(rgb[0].numpy(), (width, height)))[None]

    @staticmethod
    def recolour(rgb: Tensor, view: View) -> Tensor:
        image = rgb[0].permute(2, 0, 1)
        if view.contrast != 1:
            return transforms.adjust_contrast(image, view.contrast).permute(1, 2, 0)[None]
        return transforms.adjust_brightness(image, view.brightness).permute(1, 2, 0)[None]


def paper_loop(detector: Detector) -> Contestant:
    """Ten eager fp32 passes, one after the other, each augmented on the host and decoded in full."""
    paper = detector.changed(method="paper", views=(), calibration="none", runtime="eager", precision="full")
    plan = paper.plan
    network = copy.deepcopy(plan.model.network).to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]

    @torch.inference_mode()
    def run(image: np.ndarray) -> Detections:
        frame, layout, parts = (
            torch.from_numpy(cv2.cvtColor(image, cv2.COLOR_BGR2RGB))[None],
            plan.pipeline(*image.shape[1::-1]).layout,
            [],
        )
        for index in range(len(layout.views)):
            view = layout.render(frame, index, _PapersPixels).permute(0, 3, 1, 2).contiguous().to(plan.runtime.device)
            outputs = [output[None] for output in network(view / 255)]
            boxes, scores, views = plan.model.decode(outputs, Decoding(layout.canvas, 0.0, lambda x: x, Exact()))
            kept = scores[0].amax(1) > plan.fusion.method.selection
            parts.append(Decoded(boxes[:, kept], scores[:, kept], views[:, kept] + index))
        candidates = to_candidates(Decoded.join([*parts, _nothing(parts[0])]), layout, plan.fusion.method, Exact())
        return plan.fuse(candidates)

    return run


def _nothing(like: Decoded) -> Decoded:
    """One row that scores 0, since the pipeline takes no empty tensor."""
    return Decoded(*(column.new_zeros(1, 1, *column.shape[2:]) for column in like))


def ultralytics_peers(runtime: Runtime, image: np.ndarray, folder: Path) -> dict[str, Contestant]:
    """`predict()` at its defaults, with `augment=True`, and at its fastest settings that run here.

    The JPEGs in `folder`/frames serve for its int8.
    """
    library, threads, device = ultralytics(), torch.get_num_threads(), runtime.device
    width, height = letterbox(image.shape[1], image.shape[0], 640, 32)

    def peer(model: str = "yolov5s.yaml", **options: object) -> Contestant:
        loaded = library.YOLO(model, task="detect")
        loaded.predict(image, verbose=False, device=device, **options)
        return lambda frame: loaded.predict(frame, verbose=False, device=device, **options)[0].boxes.data.cpu()

    def in_openvino(**options: object) -> Contestant:
        import uq_tta_ros.runtimes.openvino  # noqa: F401  turns the analytics of OpenVINO and NNCF off

        with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            library.YOLO("yolov5s.yaml").save(folder / "peer.pt")
            exported = library.YOLO(folder / "peer.pt").export(format="openvino", imgsz=(height, width), **options)
        return peer(exported, imgsz=(height, width))

    makers: dict[str, Callable[[], Contestant]] = {
        PREDICT: peer,
        "Ultralytics, augment=True": partial(peer, augment=True),
    }
    if device.type == "cuda":
        makers["Ultralytics, fp16"] = partial(peer, half=True)
        makers["Ultralytics, fp16 and compiled"] = partial(peer, half=True, compile="reduce-overhead")
    elif find_spec("openvino"):
        makers["Ultralytics, OpenVINO"] = in_openvino
        if "int8" in runtime.description:
            data = {"path": str(folder), "train": "frames", "val": "frames", "nc": 80}
            (folder / "peer.yaml").write_text(json.dumps(data), encoding="utf-8")
            makers["Ultralytics, OpenVINO in int8"] = partial(
                in_openvino, int8=True, data=str(folder / "peer.yaml"), fraction=0.2
            )
    peers = {}
    for name, make in makers.items():
        try:
            peers[name] = make()
        except Exception as error:  # its exporter has no common error type
            if name == PREDICT:
                raise
            log.warning("The row %r is left out: %s", name, error)
    torch.set_num_threads(threads)  # Ultralytics leaves a core idle, and should have them all
    return peers
