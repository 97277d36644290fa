"""The topological method: interpretive convolutions, their point clouds, and the clouds' shape."""

import numpy as np
from numpy.typing import NDArray

from canwarden.errors import import_extra
from canwarden.fields import Field
from canwarden.progress import progress
from canwarden.signals.dynamics import Features
from canwarden.signals.traces import TICK_HZ, Series, Traces

CLOUD_POINTS = 100
CLOUD_HZ = 10  # one rate for all messages, so that a cloud's shape does not just tell its period
DIMENSIONS = 3  # components, loops and voids
BETTI_SCALES = (0.1, 0.25, 0.45, 0.7)  # as shares of the cloud's diameter
_IMAGE_PIXELS = 2  # each way, for loops and for voids; with the entropies and Betti curves, 23 features

# CANClassify's windows (Ngo, Sprinkle and Bhadani, 2022), sliding one bit at a time: 716 in all.
CONVOLUTIONS = tuple(
    Field(shift, width, big_endian, signed)
    for width, signs in ((4, [False]), (8, [False, True]), (12, [False]), (16, [False, True]))
    for big_endian in (False, True)
    for signed in signs
    for shift in range(65 - width)
) + tuple(Field(bit, 1) for bit in range(64))

_SHIFTS, _WIDTHS, _BIG_ENDIAN, _SIGNED = np.array(
    [(field.shift, field.width, field.big_endian, field.signed) for field in CONVOLUTIONS], dtype=np.uint64
).T


def convolve(payloads: NDArray[np.uint64]) -> Series:
    """A point for each payload: its value through every window, as a share of the window's range."""
    words = np.where(_BIG_ENDIAN, payloads.byteswap()[:, None], payloads[:, None])
    shares = (words >> _SHIFTS & (1 << _WIDTHS) - 1) / 2.0**_WIDTHS
    return np.asarray(shares - _SIGNED * (shares >= 0.5))


def field_cloud(field: Field, values: Series) -> Series:
    """The cloud of a payload that holds this field alone, over the 100 steps in which it is busiest."""
    samples = values[:: TICK_HZ // CLOUD_HZ].astype(np.int64)
    changes = np.convolve(np.diff(samples) != 0, np.ones(CLOUD_POINTS - 1), mode="valid")
    start = int(changes.argmax()) if len(samples) > CLOUD_POINTS else 0
    chosen = np.unique(samples[start : start + CLOUD_POINTS])  # a repeated point changes no diagram
    return convolve(field.write(np.zeros(len(chosen), dtype=np.uint64), chosen))


def diagrams(cloud: Series) -> list[Series]:
    """Vietoris-Rips persistence: for each dimension, rows of birth and death as shares of the diameter."""
    from scipy.spatial.distance import pdist, squareform

    distances = squareform(pdist(cloud))
    distances /= max(distances.max(), 1e-9)
    found = import_extra("ripser", "signals").ripser(distances, maxdim=DIMENSIONS - 1, distance_matrix=True)
    return [diagram[np.isfinite(diagram[:, 1])] for diagram in found["dgms"]]


def summarise(by_dimension: list[Series]) -> dict[str, float]:
    """Persistence entropy in bits, Betti curves and persistence images."""
    entropy = import_extra("persim.persistent_entropy", "signals").persistent_entropy
    imager = import_extra("persim", "signals").PersistenceImager(
        birth_range=(0.0, 1.0),
        pers_range=(0.0, 1.0),
        pixel_size=1 / _IMAGE_PIXELS,
        kernel_params={"sigma": [[0.02, 0.0], [0.0, 0.02]]},
    )
    summary = {}
    for dimension, diagram in enumerate(by_dimension):
        summary[f"entropy_h{dimension}"] = float(entropy(diagram)[0] / np.log(2)) if len(diagram) else 0.0
        for scale in BETTI_SCALES:
            alive = (diagram[:, 0] <= scale) & (scale < diagram[:, 1])
            summary[f"betti_h{dimension}_{scale}"] = float(alive.sum())
        if dimension:
            image = imager.transform(diagram) if len(diagram) else np.zeros(_IMAGE_PIXELS**2)
            summary |= {f"image_h{dimension}_{pixel}": float(ink) for pixel, ink in enumerate(image.ravel())}
    return summary


def topology(traces: Traces) -> Features:
    summaries = []
    with progress("Computing persistence", len(traces)) as advance:
        for (_, field), values in zip(traces.places, traces.values, strict=True):
            summaries.append(summarise(diagrams(field_cloud(field, values))))
            advance(1)
    return {name: np.array([summary[name] for summary in summaries]) for name in summaries[0]}
