"""Fit a deep ELM: grow its layers one on another, then solve for the output weights."""

from dataclasses import replace

import numpy as np

from stream_ids.models.deep import DeepLayer
from stream_ids.models.fitting import Elm, Problem, least_squares
from stream_ids.models.growth import grow

# Growth picks the most useful neurons first. Passing on more made no model better.
PASSED_ON = 16


def fit_deep(
    problem: Problem,
    held_out: np.ndarray,
    mask: np.ndarray,
    activation: str,
    neurons: int,
    layers: int,
    rng: np.random.Generator,
) -> tuple[Elm, Elm]:
    """An ELM that has not seen the held-out rows, and the same one with them as a further chunk.

    The output weights are plain ridge regression, which is what makes later chunks exact.
    """
    known = problem.without(held_out)
    edges = neurons * np.arange(layers + 1) // layers
    feeds = (edges[:-2, None] + np.arange(min(PASSED_ON, neurons // layers))).astype(np.uint32)
    x, elm = problem.x[mask], None
    for depth, width in enumerate(edges[1:].tolist()):
        if elm:
            x = np.vstack([x, elm.layer.take(feeds[depth - 1]).outputs(x)[:-1]])
        everything = np.arange(len(x), dtype=np.uint32)
        below = elm and elm._replace(layer=replace(elm.layer, mask=everything))
        elm = grow(replace(known, x=x), everything, activation, width, rng, below)
    assert elm
    layer = DeepLayer(mask, elm.layer.taps, elm.layer.weights, elm.layer.bias, activation, feeds)
    trial = least_squares(known, layer)
    equations = problem.add(trial.equations, layer, held_out)
    return trial, Elm(layer, equations.solve(), equations)
