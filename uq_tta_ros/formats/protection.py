"""Keeps a job from writing over what a user has."""

from pathlib import Path

from uq_tta_ros.errors import InputError


def protect(overwrite: bool, *outputs: Path | None, inputs: tuple[Path | None, ...] = ()) -> None:
    """Refuses to replace an output unless asked to, and ever to replace an input."""
    for output in (output for output in outputs if output and output.exists()):
        if any(source and source.exists() and output.samefile(source) for source in inputs):
            raise InputError(f"{output} is an input of this command; choose another output")
        if not overwrite and (not output.is_dir() or any(output.iterdir())):
            raise InputError(f"{output} exists; choose another output, or pass --overwrite")
