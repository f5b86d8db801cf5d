"""The names of topics that the node, the player and the bags must agree on."""

NODE_NAME = "uq_tta_detector"
FRAME_NAME_TOPIC = "/frame_name"


def camera_info_topic(image_topic: str) -> str:
    """Beside the image, as `image_transport` has it."""
    return sibling(image_topic.removesuffix("/compressed"), "camera_info")


def sibling(topic: str, name: str) -> str:
    folder, slash, _ = topic.rpartition("/")
    return f"{folder}{slash}{name}"
