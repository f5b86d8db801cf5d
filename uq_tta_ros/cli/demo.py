"""`uq-tta demo`."""

import tempfile
from collections import Counter
from importlib.metadata import distribution
from pathlib import Path
from typing import Annotated, Any

import typer

from uq_tta_ros.cli.options import Overwrite, Topic, protect, with_settings
from uq_tta_ros.errors import InputError
from uq_tta_ros.settings import DEFAULT_MODEL

SPARE_MODEL = "facebook/detr-resnet-50"


@with_settings()
def demo(
    settings: dict[str, Any],
    path: Annotated[Path | None, typer.Argument(metavar="[INPUT]", help="Your own frames, not the samples.")] = None,
    out: Annotated[Path | None, typer.Option(help="Where to save; by default a new folder in out/.")] = None,
    topic: Topic = None,
    overwrite: Overwrite = False,
) -> None:
    """Play pictures to the real node over DDS, print what comes back, and save the annotated images."""
    from uq_tta_ros.ros import require_ros

    require_ros()
    from sensor_msgs.msg import Image

    from uq_tta_ros.outputs import messages
    from uq_tta_ros.outputs.message_types import IMAGE
    from uq_tta_ros.outputs.pictures import PictureFolder
    from uq_tta_ros.ros.client import running_node
    from uq_tta_ros.sources import open_source
    from uq_tta_ros.sources.encodings import decode_message

    path = path or Path(str(distribution("ultralytics").locate_file("ultralytics/assets")))
    protect(overwrite, *([out] if out else []), inputs=(path, path.parent))
    with open_source(path, topic) as source:
        notice = "" if "model" in settings else _swap_model_if_offline(settings)
        _announce(notice)
        with running_node(settings) as client:
            drawn = client.listen(Image, "uq_tta_detector/image_annotated", IMAGE)
            client.connect(IMAGE)
            pictures = PictureFolder(out or _new_folder())
            for index, (frame, image) in enumerate(source.images(), 1):
                client.send(messages.image_message(image, messages.header(index, "camera")))
                _print(frame.name, client.take(client.answers).message())
                print(f"  saved {pictures.save(frame.name, decode_message(client.take(drawn).message()))}")
    _announce(notice)
    source.raise_problems()


def _swap_model_if_offline(settings: dict[str, Any]) -> str:
    from uq_tta_ros.models import load_model
    from uq_tta_ros.models.weights import DownloadError, find_weights

    try:
        find_weights(DEFAULT_MODEL)
    except DownloadError as error:
        try:
            load_model(SPARE_MODEL)
        except InputError:
            raise error from None
        settings["model"] = SPARE_MODEL
        return f"This demo uses {SPARE_MODEL}, which is slower and not calibrated, in place of YOLOv5s: {error}"
    return ""


def _announce(notice: str) -> None:
    from rich.console import Console

    if notice:
        console = Console(markup=False, highlight=False, soft_wrap=True)
        console.rule("NOT THE DEFAULT MODEL", style="bold yellow")
        console.print(notice)
        console.rule(style="bold yellow")


def _new_folder() -> Path:
    Path("out").mkdir(exist_ok=True)
    return Path(tempfile.mkdtemp(prefix="demo-", dir="out"))


def _print(name: str, message: Any) -> None:
    counts = Counter(one.label for one in message.detections)
    print(f"{name}: {', '.join(f'{count} {label}' for label, count in counts.items()) or 'nothing found'}")
    for one in message.detections:
        values = one.bbox.center.position.x, one.bbox.center.position.y, one.bbox.size_x, one.bbox.size_y
        box = "  ".join(f"{k} {v:4.0f} ±{s:<4.1f}" for k, v, s in zip("xywh", values, one.covariance[::5] ** 0.5))
        print(f"  {one.label:<12} {one.score:.2f}  {box}")
