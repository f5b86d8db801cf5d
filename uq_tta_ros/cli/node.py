"""`uq-tta node`."""

import sys

import typer


def node(context: typer.Context) -> None:
    """Run the ROS 2 node. Settings are parameters: uq-tta node --ros-args -p min_score:=0.5 -r image:=/camera/image."""
    from uq_tta_ros.ros import require_ros

    try:
        require_ros()
        from uq_tta_ros.ros.process import run_node
    except KeyboardInterrupt:
        return
    sys.exit(run_node(context.args))
