"""Pictures of observations and figures, as RGB bytes `[height, width, 3]`."""

from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np

from jaxrl.envs.spaces import Space

_SIDE = 400


def figure(drawn: Any) -> np.ndarray:
    """What a matplotlib figure shows."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    canvas = FigureCanvasAgg(drawn)
    canvas.draw()
    return np.array(canvas.buffer_rgba())[..., :3]


def observations(space: Space, episode: Sequence[Any]) -> Iterator[np.ndarray]:
    """Each observation of an `episode` on one scale: a grid as an image, and else as bars.

    Of a dict it shows the largest part, and of a stack the newest frame.
    """
    parts = jax.tree.leaves(space.features(jax.tree.map(lambda *xs: np.stack(xs), *episode)))
    values = np.asarray(max(parts, key=lambda part: (part.ndim, part.size)))
    if getattr(space, "stacked", False):
        values = values[:, -1]
    if values.ndim in (3, 4) and min(values.shape[1:3]) > 1:
        return _grids(values.reshape(*values.shape[:3], -1))
    return _bars(values.reshape(len(values), -1))


def _grids(grids: np.ndarray) -> Iterator[np.ndarray]:
    from matplotlib import colormaps

    channels = grids.shape[-1]
    colors = {1: np.ones((1, 3)), 3: np.eye(3)}.get(channels)
    if colors is None:
        colors = colormaps["tab10"](np.arange(channels) % 10)[:, :3]
    low, span = grids.min(), np.ptp(grids) or 1.0
    zoom = max(1, _SIDE // max(grids.shape[1:3]))
    for grid in grids:
        pixels = (255 * np.clip((grid - low) / span @ colors, 0, 1)).astype(np.uint8)
        margin = max(0, _SIDE - zoom * grid.shape[1]) // 2
        pixels = pixels.repeat(zoom, 0).repeat(zoom, 1)
        yield np.pad(pixels, ((0, 0), (margin, margin), (0, 0)), constant_values=255)


def _bars(vectors: np.ndarray) -> Iterator[np.ndarray]:
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    drawn = Figure(figsize=(5, 3.5))
    axes = drawn.add_axes((0.14, 0.15, 0.82, 0.8), xlabel="entry of the observation")
    axes.set_ylim(min(vectors.min(), 0), max(vectors.max(), 0) or 1)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    bars = axes.stairs(vectors[0], np.arange(vectors.shape[1] + 1) - 0.5, fill=True)
    for vector in vectors:
        bars.set_data(vector)
        yield figure(drawn)
