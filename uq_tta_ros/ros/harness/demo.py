"""The demo: pictures through the real node, and back annotated."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from importlib.metadata import distribution
from pathlib import Path

from sensor_msgs.msg import Image

from uq_tta_ros.drawing.boxes import draw
from uq_tta_ros.errors import InputError
from uq_tta_ros.formats.images.folders import PictureFolder
from uq_tta_ros.formats.inputs import open_source
from uq_tta_ros.formats.messages.detections import from_message
from uq_tta_ros.formats.messages.images import decode_message, image_message
from uq_tta_ros.formats.messages.types import IMAGE, header
from uq_tta_ros.formats.protection import protect, protect_pictures
from uq_tta_ros.formats.result import Result
from uq_tta_ros.models import load_model
from uq_tta_ros.ros.harness.client import running_node
from uq_tta_ros.settings import DEFAULT_MODEL, GivenSettings
from uq_tta_ros.weights import DownloadError, find_weights

SPARE_MODEL = "facebook/detr-resnet-50"


def with_a_model(settings: GivenSettings) -> tuple[GivenSettings, str]:
    """The settings, with the spare model if the default one cannot be had, and a notice in that case."""
    try:
        if "model" not in settings:
            find_weights(DEFAULT_MODEL)
    except DownloadError as error:
        try:
            load_model(SPARE_MODEL)
        except InputError:
            raise error from None
        notice = f"This demo uses {SPARE_MODEL}, which is slower and not calibrated, in place of YOLOv5s: {error}"
        return {**settings, "model": SPARE_MODEL}, notice
    return settings, ""


def play_demo(
    path: Path | None, out: Path | None, settings: GivenSettings, *, topic: str | None = None, overwrite: bool = False
) -> Iterator[tuple[Result, Path]]:
    """Each frame's answer, and where its annotated picture was saved. With no `path`, it plays two samples."""
    path = path or Path(str(distribution("ultralytics").locate_file("ultralytics/assets")))
    with open_source(path, topic) as source, ExitStack() as stack:
        protect_pictures(out, path, source)
        protect(overwrite, folder=out)
        client = stack.enter_context(running_node(settings))
        drawn = client.listen(Image, "image_annotated", IMAGE)
        client.connect(IMAGE)
        pictures = PictureFolder(out or _new_folder())
        for index, (frame, image) in enumerate(source.images(), 1):
            client.send(image_message(image, header(index, "camera")))
            result = from_message(client.take(client.answers).message(), frame.name)
            found = result.detections
            picture = draw(image, found) if found.blind else decode_message(client.take(drawn).message())
            yield result, pictures.save(frame.name, picture)
    source.raise_problems()


def _new_folder() -> Path:
    Path("out").mkdir(exist_ok=True)
    return Path(tempfile.mkdtemp(prefix="demo-", dir="out"))
