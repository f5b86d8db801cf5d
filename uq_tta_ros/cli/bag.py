"""`uq-tta bag`."""

from pathlib import Path
from typing import Annotated

import typer

from uq_tta_ros.cli.options import Input, Topic
from uq_tta_ros.errors import InputError

_START_NS = 10**9  # many tools read a stamp of 0 as "none"


def bag(
    path: Input,
    out: Annotated[Path, typer.Option(help="The folder of the new bag.")],
    rate: Annotated[float, typer.Option(min=0.001, max=1e6, help="Frames a second.")] = 10.0,
    raw: Annotated[bool, typer.Option("--raw", help="Store pixels, not the JPEG and PNG files as they are.")] = False,
    topic: Topic = None,
) -> None:
    """Turn frames into a rosbag2 MCAP that keeps their names."""
    from uq_tta_ros.cli.running import progress
    from uq_tta_ros.outputs import messages
    from uq_tta_ros.outputs.bag import write_bag
    from uq_tta_ros.outputs.message_types import IMAGE
    from uq_tta_ros.sources import open_source

    count = 0
    with open_source(path, topic) as source, write_bag(out) as writer:
        for frame in progress(source, source.count, "Writing"):
            header = messages.header(_START_NS + round(count * 1e9 / rate), "camera")
            try:
                message = messages.image_message(frame.decode(), header) if raw else frame.message(header)
            except (InputError, OSError) as error:
                source.note(f"{frame.name}: {error}")
                continue
            ending = "" if message.__msgtype__ == IMAGE else "/compressed"
            writer.write_named(f"/camera/image_raw{ending}", message, frame.name)
            count += 1
    print(f"Wrote {count} frames to {out}")
    source.raise_problems()
