"""The names of topics that the node, the player and the bags must agree on."""

import re
from collections import Counter
from collections.abc import Sequence

from uq_tta_ros.errors import InputError

NODE_NAME, TRACKER_NAME = "uq_tta_detector", "uq_tta_tracker"
FRAME_NAME_TOPIC = "/frame_name"


def camera_info_topic(image_topic: str) -> str:
    """Beside the image, as `image_transport` has it."""
    return sibling(image_topic.removesuffix("/compressed"), "camera_info")


def sibling(topic: str, name: str) -> str:
    folder, slash, _ = topic.rpartition("/")
    return f"{folder}{slash}{name}"


def camera_names(topics: Sequence[str]) -> dict[str, str]:
    """Image topics by name: `/front/image_raw` is `front`. Where that is not enough, the whole topic is the name."""
    for topic in topics:
        if not re.fullmatch(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", topic, re.ASCII):
            raise InputError(f"cameras: {topic!r} is not a topic's name")
    whole = [topic.removesuffix("/compressed").lstrip("/") for topic in topics]
    short = [path.rpartition("/")[0] for path in whole]
    uses = Counter(short)
    names = [name if name and uses[name] == 1 else path for name, path in zip(short, whole)]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"cameras: {twice[0]} is there twice")
    return dict(zip(names, topics))
