"""The frame of every report: one HTML file that loads nothing and runs no script."""

import base64
import io
import warnings
from importlib import import_module
from pathlib import Path
from types import ModuleType

from jinja2 import Environment, PackageLoader

from jumar.reports.blocks import TONES, Folded, Heading, Picture, Plot, Table, cell_text
from jumar.store.files import write_atomically
from jumar.store.runs import REPORT, StoredRun

PLOT_STYLE = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "font.size": 9,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "jumar",
    "text.parse_math": False,  # a dollar sign in a user's label is a dollar sign
}


def report_module(job: str) -> ModuleType:
    return import_module(f"jumar.reports.{job.replace(' ', '_')}")


def write_report(run: StoredRun) -> Path:
    manifest, module = run.manifest, report_module(run.manifest.job)
    blocks = [
        *module.overview(run.summary()),
        *module.details(run),
        Heading("Settings"),
        Table(["Setting", "Value"], [item for item in manifest.config.items() if item[1] not in (None, {}, [])]),
        Folded("Versions", [Table(["Package", "Version"], list(manifest.versions.items()))]),
    ]
    templates = Environment(loader=PackageLoader("jumar.reports", ""), autoescape=True, trim_blocks=True)
    templates.filters.update(cell=cell_text, tone=TONES.get, image=_image)
    page = templates.get_template("page.html").render(manifest=manifest, blocks=blocks)
    write_atomically(run.path / REPORT, page.encode(errors="replace"))
    return run.path / REPORT


def _image(block: Plot | Picture) -> str:
    """An SVG inside an <img> cannot run script, whatever its labels say."""
    svg = _draw(block) if isinstance(block, Plot) else block.svg.encode(errors="replace")
    return "data:image/svg+xml;base64," + base64.b64encode(svg).decode()


def _draw(plot: Plot) -> bytes:
    from matplotlib import rc_context
    from matplotlib.figure import Figure
    from matplotlib.ticker import FuncFormatter, NullFormatter

    with rc_context(PLOT_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph")  # the browser supplies the fonts
        figure = Figure(figsize=(6.4, 3.6))
        axes = figure.add_axes((0.12, 0.14, 0.85, 0.79))
        plot.draw(axes)
        for axis in (axes.xaxis, axes.yaxis):
            if axis.get_scale() in ("log", "symlog"):  # their default labels are math text, which is off
                axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
                axis.set_minor_formatter(NullFormatter())
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return svg.getvalue()
