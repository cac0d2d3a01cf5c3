"""A neural network."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated

import numpy as np
from pydantic import Field

from lotwise.core.arrays import Flags, Floats
from lotwise.models.base import CommaList
from lotwise.models.tabular.design import Scaler, fit_scaler
from lotwise.models.tabular.family import Examples, Learned, Tabular, saved_with
from lotwise.numerics.network import Network, fit_network

VALIDATION_PARTS = 7
"""One property in seven decides when to stop. It shares no factor with the count of folds."""
FEWEST_BATCHES = 30


@dataclass(frozen=True)
class ScaledNetwork:
    scaler: Scaler
    network: Network
    centre: float
    scale: float

    def predict(self, x: Floats) -> Floats:
        return self.centre + self.scale * self.network.predict(self.scaler(x))


class NeuralNetwork(Tabular):
    saved_types = saved_with(ScaledNetwork)

    layers: Annotated[tuple[Annotated[int, Field(ge=1, le=2048)], ...], CommaList] = (128, 64, 32, 16)
    batch: int | None = Field(None, ge=1)
    """64, or fewer in a small market, where an epoch would otherwise be a step or two."""
    epochs: int = Field(300, ge=1)
    patience: int = Field(5, ge=1)
    rate: float = Field(0.001, gt=0, le=0.1)

    def learn(self, examples: Examples) -> Learned:
        x, y = examples.x, examples.y
        scaler, centre, scale = (
            fit_scaler(x, 0.005, examples.design.is_indicator),
            float(y.mean()),
            float(y.std()) or 1.0,
        )
        z, validates = scaler(x), examples.folds(VALIDATION_PARTS) == 0
        batch = self.batch or int(np.clip(len(y) // FEWEST_BATCHES, 4, 64))

        def fit(rows: Flags) -> ScaledNetwork:
            plan = self.layers, batch, self.epochs, self.patience, self.rate, examples.training.seed
            return ScaledNetwork(
                scaler,
                fit_network(z[rows], (y[rows] - centre) / scale, validates[rows], *plan),
                centre,
                scale,
            )

        model, held_out = examples.cross_fit(fit, x)
        training, validation = (scale**2 * model.network.losses).T.tolist()
        sizes = model.network.sizes.tolist()
        layers = {
            "units": sizes[1:],
            "activation": ["ReLU"] * len(self.layers) + ["linear"],
            "weights": [(wide + 1) * narrow for wide, narrow in pairwise(sizes)],
        }
        loss = {"epoch": list(range(1, len(training) + 1)), "training": training, "validation": validation}
        return Learned(model, held_out, {"layers": layers, "loss": loss})
