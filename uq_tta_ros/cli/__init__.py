"""The `uq-tta` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import errno
import logging
import signal
import sys

import typer

from uq_tta_ros.cli import (
    bag,
    bench,
    calibrate,
    compare,
    demo,
    detect,
    evaluate,
    experiment,
    export,
    mine,
    node,
    play,
    quantise,
    replay,
    track,
    tracker,
)
from uq_tta_ros.errors import InputError

app = typer.Typer(
    help="Object detection with calibrated probabilities and box covariances.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    demo.demo,
    detect.detect,
    track.track,
    bag.bag,
    replay.replay,
    evaluate.evaluate,
    mine.mine,
    calibrate.calibrate,
    compare.compare,
    quantise.quantise,
    export.export,
    experiment.experiment,
    bench.bench,
):
    app.command()(command)
_with_ros_arguments = app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
_with_ros_arguments(node.node)
_with_ros_arguments(tracker.tracker)
_with_ros_arguments(play.play)


def main() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("uq_tta_ros").setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # close files as on Ctrl-C
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]  # for paths that are not UTF-8
    try:
        app(prog_name="uq-tta")
    except (InputError, OSError) as error:
        full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        sys.exit("error: the disk is full, so the output is not complete" if full else f"error: {error}")
    except ModuleNotFoundError as error:  # the small install has few of them
        sys.exit(f"error: this needs {error.name}, which is not installed. Install the whole package")
    except MemoryError:
        sys.exit("error: there is not enough memory for this job")
