"""What the detector is timed against."""

import contextlib
import copy
import io
import logging
import warnings
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch

from uq_tta_ros.core.pixels import Pixels
from uq_tta_ros.core.views import lay_out
from uq_tta_ros.detections import Detections
from uq_tta_ros.detector import Detector
from uq_tta_ros.models.library import ultralytics
from uq_tta_ros.runtimes.opencv import OpenCvPixels

log = logging.getLogger(__name__)
Contestant = Callable[[np.ndarray], object]
PAPER_LOOP, PREDICT = "the paper's loop", "Ultralytics predict()"
PEERS_NOTE = "Ultralytics runs its YOLOv5s architecture untrained, so it has no boxes to sort, which flatters it."


class _PapersPixels(OpenCvPixels):
    recolour = staticmethod(Pixels.recolour)  # torchvision augments, and OpenCV letterboxes


def paper_loop(detector: Detector) -> Contestant:
    """Ten eager fp32 passes, one after the other, each augmented on the host and decoded in full."""
    paper = detector.changed(method="paper", views=(), calibration="none")
    model, device = copy.deepcopy(paper.model), paper.runtime.device
    model.network.to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]

    @torch.inference_mode()
    def run(image: np.ndarray) -> Detections:
        frame, parts = torch.from_numpy(image[..., ::-1].copy()), []
        layout = paper.plan.layout(paper.plan.method.views, image.shape[1], image.shape[0])
        for index in range(len(layout.views)):
            view = layout.render(frame, index, _PapersPixels).permute(2, 0, 1).contiguous().to(device)
            boxes, scores, batch = model.decode(model.network(view[None] / 255), layout.canvas, 0.0, lambda x: x)
            kept = scores.amax(1) > paper.plan.method.selection
            parts.append((boxes[kept], scores[kept], batch[kept] + index))
        boxes, scores, views = (torch.cat(column) for column in zip(*parts))
        return paper.choose(paper.plan.fusion(layout.to_source(boxes, scores, views)))[0]

    return run


def ultralytics_peers(device: torch.device, image: np.ndarray, folder: Path) -> dict[str, Contestant]:
    """`predict()` at its defaults, with `augment=True`, and at its fastest settings that run here."""
    library, threads = ultralytics(), torch.get_num_threads()

    def peer(model: str = "yolov5s.yaml", **options: object) -> Contestant:
        loaded = library.YOLO(model, task="detect")
        loaded.predict(image, verbose=False, device=device, **options)
        return lambda frame: loaded.predict(frame, verbose=False, device=device, **options)[0].boxes.data.cpu()

    peers = {PREDICT: peer(), "Ultralytics, augment=True": peer(augment=True)}
    if device.type == "cuda":
        peers["Ultralytics, fastest (fp16)"] = peer(half=True)
    elif find_spec("openvino"):
        import uq_tta_ros.runtimes.openvino  # noqa: F401  turns OpenVINO's analytics off

        width, height = lay_out((), image.shape[1], image.shape[0], 640, 32).canvas
        try:
            with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                library.YOLO("yolov5s.yaml").save(folder / "peer.pt")
                exported = library.YOLO(folder / "peer.pt").export(format="openvino", imgsz=(height, width))
            peers["Ultralytics, fastest (OpenVINO)"] = peer(exported, imgsz=(height, width))
        except Exception as error:  # its exporter has no common error type
            log.warning("Ultralytics cannot export to OpenVINO here, so that row is left out: %s", error)
    torch.set_num_threads(threads)  # Ultralytics leaves a core idle, and should have them all
    return peers
