"""`uq-tta play`."""

from contextlib import suppress

import typer

from uq_tta_ros.cli.options import Input, Rate, Topic


def play(context: typer.Context, path: Input, rate: Rate = None, topic: Topic = None) -> None:
    """Publish a bag, video or folder on the topic `image`, which --ros-args can remap."""
    from uq_tta_ros.formats.inputs import open_source
    from uq_tta_ros.ros import require_ros

    require_ros()
    from uq_tta_ros.ros.harness import player
    from uq_tta_ros.ros.process import start_ros

    with suppress(KeyboardInterrupt), open_source(path, topic) as source:
        start_ros(context.args)
        player.play(source, rate)
        source.raise_problems()
