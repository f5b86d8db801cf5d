"""`uq-tta tracker`."""

import typer


def tracker(context: typer.Context) -> None:
    """Run the ROS 2 tracker beside the node: uq-tta tracker --ros-args -p points:=/lidar -r image:=/camera/image."""
    from uq_tta_ros.ros import require_ros

    try:
        require_ros()
        from uq_tta_ros.ros.process import run_tracker
    except KeyboardInterrupt:
        return
    run_tracker(context.args)
