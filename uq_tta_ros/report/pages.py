"""Self-contained HTML pages. Jinja escapes every value, and pictures are embedded as images, which run nothing."""

import base64
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import jinja2
import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Plot

from uq_tta_ros.evaluation.bootstrap import Figure

_STYLE: dict = {
    "text.parse_math": False,  # a class may be named "$5"
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.3,
    "legend.frameon": False,
    "legend.fontsize": 8,
}


def render(template: str, **values: object) -> str:
    loader = jinja2.FileSystemLoader(Path(__file__).parent / "templates")
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    return environment.get_template(template).render(Figure=Figure, **values)


def data_url(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


@contextmanager
def chart(charts: dict[str, str], title: str, x: str, y: str, size: tuple[float, float] = (4.4, 3.5)) -> Iterator[Axes]:
    """Adds what is drawn on the axes to `charts`, under its title."""
    with matplotlib.rc_context(_STYLE):
        plot = Plot(figsize=size, layout="constrained")
        yield plot.add_subplot(xlabel=x, ylabel=y)
        content = io.BytesIO()
        plot.savefig(content, format="svg")
    charts[title] = data_url(content.getvalue(), "svg+xml")
