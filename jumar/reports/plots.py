"""Strokes that many plots share."""

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def curve_with_band(axes: "Axes", x: Any, middle: Any, low: Any, high: Any, label: str = "") -> Any:
    """Returns the colour used."""
    (line,) = axes.plot(x, middle, marker="." if len(x) <= 40 else "", label=label)
    axes.fill_between(x, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
    return line.get_color()


def scale_to_fit(axes: "Axes", x_label: str, y_label: str) -> None:
    """Label the axes, and make one logarithmic where most of its values would otherwise crowd near zero."""
    points = np.concatenate([np.asarray(line.get_xydata()) for line in axes.lines])
    for values, set_scale in ((points[:, 0], axes.set_xscale), (points[:, 1], axes.set_yscale)):
        positive = values[values > 0]
        if len(positive) > len(values) / 3 and np.quantile(positive, 0.25) < positive.max() / 12:
            set_scale("log")
    axes.set(xlabel=x_label, ylabel=y_label)
    if axes.get_legend_handles_labels()[1]:
        axes.legend()
