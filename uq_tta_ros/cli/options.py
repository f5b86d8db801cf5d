"""Options that several commands share. The detector's flags are made from `Settings`."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from uq_tta_ros.checks import Options
from uq_tta_ros.errors import InputError
from uq_tta_ros.settings import LensSetting, NodeSettings, Settings

Input = Annotated[Path, typer.Argument(metavar="INPUT", help="An image, folder, video or bag.")]
Inputs = Annotated[list[Path], typer.Argument(metavar="INPUT...", help="Images, folders, videos or bags.")]
Cluster = Annotated[
    str, typer.Option(help="auto, none, local, or a Ray cluster's address. auto is local with several GPUs.")
]
Workers = Annotated[
    int,
    typer.Option(min=0, max=4096, help="How many networks run through Ray. 0 is one for each GPU, or for four cores."),
]
Draw = Annotated[Path | None, typer.Option(help="A folder for annotated images, or a video such as out.mp4.")]
Images = Annotated[
    Path | None, typer.Option(help="The frames, for pictures, if they are not where the run found them.")
]
Labels = Annotated[Path, typer.Option(help="A file or folder of labels, or the root of an export.")]
Topic = Annotated[str | None, typer.Option(help="The one topic to read, where a bag has several.")]
Names = Annotated[Path | None, typer.Option(help="A CSV of stamp and name, for a bag that has no frame names.")]
Map = Annotated[
    list[str] | None,
    typer.Option("--map", metavar="NAME=CLASS", help="Count labels of this name as this class. Repeat it for more."),
]
ClassNames = Annotated[
    str,
    typer.Option(
        help="The names of YOLO labels' class numbers: a file, or in order with commas between.", show_default=False
    ),
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace output files that exist.")]
Lens = Annotated[LensSetting, typer.Option(help=NodeSettings.model_fields["lens"].description)]
Rate = Annotated[float | None, typer.Option(min=0.001, max=1e6, help="Frames a second, in place of the recorded rate.")]


def label_map(pairs: list[str] | None) -> dict[str, str]:
    parts = [pair.rpartition("=") for pair in pairs or ()]
    for name, sign, target in parts:
        if not (name and target):
            raise InputError(f"--map {name}{sign}{target}: give NAME=CLASS, as in --map suv=car")
    return {name: target for name, _, target in parts}


def with_settings(
    *without: str, kind: type[Options] = Settings, into: str = "settings"
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Adds a flag for each setting. The command gets those that were given, checked, as its argument `into`."""
    fields = {name: field for name, field in kind.model_fields.items() if name not in without}

    def flag(name: str) -> inspect.Parameter:
        field = fields[name]
        option = typer.Option(
            help=field.description, show_default=str(field.default), rich_help_panel=into.capitalize()
        )
        hint = Annotated[(type(field.default) | None, option)]  # type: ignore[valid-type]
        return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=hint)

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def run(**arguments: object) -> None:
            given = {name: value for name in fields if (value := arguments.pop(name)) is not None}
            kind.of(given)
            command(**{into: given}, **arguments)

        own = [parameter for name, parameter in inspect.signature(command).parameters.items() if name != into]
        parameters = [*own, *map(flag, fields)]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate
