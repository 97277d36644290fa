"""An LSTM over the last few samples, behind a wide-and-deep projection. Needs the `lstm` extra."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from canwarden.bursts.features import Feature, matrix
from canwarden.bursts.timeline import Indices

HISTORY = np.array([10, 6, 3, 1, 0])  # the samples that it reads, counted back from the present
WIDTH = 24
STEPS = 400
BATCH = 192
_POSITIVE_SHARE = 0.25  # of a batch; the loss weighs them up to a half
_LEARNING_RATE = 0.02
_INPUT_PENALTY = (
    2e-3  # on each input's weights as a group, so that the network drops inputs that it can spare
)
_MAX_DEVIATIONS = 5
_TIME_FLOOR_S = 0.2  # times enter as logarithms, which begin here
_PREDICTED_AT_ONCE = 1 << 13


class Network(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.wide = torch.nn.Linear(inputs, WIDTH)
        self.deep = torch.nn.Sequential(
            torch.nn.Linear(inputs, WIDTH), torch.nn.ReLU(), torch.nn.Linear(WIDTH, WIDTH), torch.nn.ReLU()
        )
        self.memory = torch.nn.LSTM(2 * WIDTH, WIDTH, batch_first=True)
        self.verdict = torch.nn.Linear(WIDTH, 1)

    def forward(self, history: torch.Tensor) -> torch.Tensor:
        states, _ = self.memory(torch.cat([self.wide(history), self.deep(history)], dim=-1))
        logits: torch.Tensor = self.verdict(states[:, -1]).squeeze(-1)
        return logits

    def input_sizes(self) -> torch.Tensor:
        sizes: torch.Tensor = torch.cat([self.wide.weight, self.get_parameter("deep.0.weight")]).norm(dim=0)
        return sizes


def train(
    features: Sequence[Feature], samples: Indices, labels: NDArray[np.bool_], weights: NDArray[np.float64]
) -> Callable[[Indices], NDArray[np.float32]]:
    """Fit it, and return the function that gives the probability of a burst."""
    is_time = np.array([feature.is_time for feature in features])

    def columns(at: Indices) -> NDArray[np.float32]:
        table = matrix(features, at)
        table[:, is_time] = np.log(table[:, is_time] + _TIME_FLOOR_S)
        return table

    present = columns(samples)
    centre = np.average(present, axis=0, weights=weights)
    scale = np.sqrt(np.average((present - centre) ** 2, axis=0, weights=weights)) + 1e-6

    def histories(at: Indices) -> torch.Tensor:
        needed, places = np.unique((at[:, None] - HISTORY).clip(0), return_inverse=True)
        table = ((columns(needed) - centre) / scale).clip(-_MAX_DEVIATIONS, _MAX_DEVIATIONS)
        return torch.from_numpy(table.astype(np.float32)[places.reshape(len(at), -1)])

    network = _fit(histories(samples), labels)

    def probability(at: Indices) -> NDArray[np.float32]:
        with torch.no_grad():
            parts = np.array_split(at, len(at) // _PREDICTED_AT_ONCE + 1)
            return np.concatenate([network(histories(part)).sigmoid().numpy() for part in parts])

    return probability


def _fit(histories: torch.Tensor, labels: NDArray[np.bool_]) -> Network:
    with torch.random.fork_rng():
        torch.manual_seed(0)
        network = Network(histories.shape[-1])
    odds = np.where(labels, _POSITIVE_SHARE / labels.sum(), (1 - _POSITIVE_SHARE) / (~labels).sum())
    batches = np.random.default_rng(0).choice(len(labels), (STEPS, BATCH), p=odds)
    targets = torch.from_numpy(labels.astype(np.float32))
    loss = torch.nn.BCEWithLogitsLoss(pos_weight=torch.tensor((1 - _POSITIVE_SHARE) / _POSITIVE_SHARE))
    optimiser = torch.optim.Adam(network.parameters(), _LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, STEPS)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # batches this small only lose by more
    try:
        for batch in torch.from_numpy(batches):
            optimiser.zero_grad()
            penalty = _INPUT_PENALTY * network.input_sizes().sum()
            (loss(network(histories[batch]), targets[batch]) + penalty).backward()
            optimiser.step()
            schedule.step()
    finally:
        torch.set_num_threads(threads)
    return network
