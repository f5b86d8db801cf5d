"""`uq-tta bench`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from uq_tta_ros.cli.options import Input, Overwrite, Topic, with_settings
from uq_tta_ros.errors import InputError
from uq_tta_ros.settings import GivenSettings

if TYPE_CHECKING:
    from uq_tta_ros.research.bench import Benchmark, NodeTimer


@with_settings()
def bench(
    settings: GivenSettings,
    path: Input,
    out: Annotated[Path | None, typer.Option("--out", "--json", help="Also write the figures to this file.")] = None,
    frames: Annotated[int, typer.Option(min=1, max=1000, help="Frames for each timing.")] = 30,
    python_only: Annotated[bool, typer.Option("--python-only", help="Leave out the command line and node.")] = False,
    topic: Topic = None,
    overwrite: Overwrite = False,
) -> None:
    """Time this detector beside its peers, in one run."""
    from uq_tta_ros.research.bench import bench

    node = None if python_only else _node_timer()
    _print(
        bench(path, out, settings, frames=frames, commands=not python_only, node=node, topic=topic, overwrite=overwrite)
    )


def _node_timer() -> "NodeTimer | None":
    from uq_tta_ros.ros import require_ros

    try:
        require_ros(private=True)
    except InputError as error:
        print(f"The node is not timed: {error}")
        return None
    from uq_tta_ros.ros.harness.timing import time_node

    return time_node


def _print(benchmark: "Benchmark") -> None:
    import rich
    from rich.table import Column, Table

    for title, rows in benchmark.tables.items():
        columns = list(dict.fromkeys(column for row in rows.values() for column in row))
        table = Table(Column(title.capitalize(), no_wrap=True), *(column.replace("_", " ") for column in columns))
        for name, row in rows.items():
            table.add_row(name, *(f"{row[column]:.2f}" if column in row else "" for column in columns))
        rich.print(table)
    print(*(f"{key}: {value}" for key, value in benchmark.about.items()), sep="\n")
