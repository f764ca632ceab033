"""Training a network on noisy rows, by the multilayer perceptron's engine."""

import math
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from fivefold.base.estimator import Estimator
from fivefold.base.parameters import Rule, one_of, real, whole
from fivefold.core import deadline
from fivefold.core.errors import InputError
from fivefold.core.threads import blocks, thread_count
from fivefold.engines.neural import objectives
from fivefold.engines.neural.backpropagation import Descent, Examples
from fivefold.engines.neural.network import ACTIVATIONS, Matrix, new_network, packed, random_weights, unpacked
from fivefold.engines.neural.updates import ADAM, AVERAGE
from fivefold.engines.neural.updates import Rule as Update
from fivefold.learners.neural.multilayer import SIZES, require_few_weights
from fivefold.learners.neural.predictors import NetworkPredictor

_CELLS_OF_A_BLOCK = 2**20
_FEWEST_STEPS_AN_EPOCH = 50


class Denoiser(Estimator):
    _rules: ClassVar[dict[str, Rule]] = {
        "hidden_layer_sizes": whole(1) | SIZES,
        "activation": one_of(*ACTIVATIONS),
        "noise": real(0, 1, "[)"),
        "max_iter": whole(1),
        "batch_size": whole(1),
        "learning_rate_init": real(0, math.inf, "()"),
        "alpha": real(0),
    }

    def _hidden_sizes(self) -> list[int]:
        if not (sizes := [int(size) for size in np.ravel(self.hidden_layer_sizes)]):
            raise InputError("hidden_layer_sizes must have at least one layer, for the code")
        return sizes

    def _autoencoded(
        self, rows: Matrix, n_epochs: int, random: np.random.Generator
    ) -> tuple[list[Matrix], list[float]]:
        """The layers of the encoder and then of its mirror image; and each epoch's loss."""
        hidden = self._hidden_sizes()
        sizes = [rows.shape[1], *hidden, *hidden[-2::-1], rows.shape[1]]
        require_few_weights(sizes)
        network = new_network(sizes, self.activation)
        layers = unpacked(network, random_weights(network, random))
        return self._trained(layers, rows, rows, objectives.SQUARED, n_epochs, self.learning_rate_init, random)

    def _trained(
        self,
        layers: list[Matrix],
        rows: Matrix,
        targets: Matrix,
        loss: int,
        n_epochs: int,
        rate: float,
        random: np.random.Generator,
    ) -> tuple[list[Matrix], list[float]]:
        """These layers after training, and each epoch's loss. Each epoch blanks another share `noise` of the cells."""
        network = new_network([rows.shape[1], *(layer.shape[1] for layer in layers)], self.activation)
        batch_size = min(int(self.batch_size), len(rows))
        descent = Descent(network, packed(network, layers), batch_size, thread_count(self.n_jobs))
        fewest_steps = _FEWEST_STEPS_AN_EPOCH if loss == objectives.SQUARED else _FEWEST_STEPS_AN_EPOCH // 10
        n_passes = -(-fewest_steps * batch_size // len(rows))  # so that few rows are learnt as well as many
        horizon = float(n_passes * len(rows) // batch_size)
        update = Update(
            ADAM, rate, momentum=0.9, beta_2=0.999, epsilon=1e-8, l2=self.alpha / batch_size, horizon=horizon
        )
        rows_of_a_block = batch_size * (1 + _CELLS_OF_A_BLOCK // (batch_size * rows.shape[1]))
        losses = []
        for _ in range(n_epochs):
            order, total = np.concatenate([random.permutation(len(rows)) for _ in range(n_passes)]), 0.0
            for part in blocks(len(order), rows_of_a_block):
                noisy = self._corrupted(rows[order[part]], random)
                examples = Examples(noisy, targets[order[part]], np.ones(len(noisy)), loss)
                total += len(noisy) * descent.epoch(examples, np.arange(len(noisy)), update, 0)
                if deadline.expired():
                    break
            losses.append(total / part.stop)
            if not math.isfinite(total):
                raise InputError(f"{type(self).__name__} diverged; lower learning_rate_init")
            if deadline.expired():
                break
        return [np.array(layer) for layer in unpacked(network, descent.memory[AVERAGE])], losses

    def _encoder(self, layers: list[Matrix]) -> NetworkPredictor:
        """A network's last layer has no activation, so one that copies the code comes after these."""
        width = layers[-1].shape[1]
        copy = np.eye(width + 1, width, dtype=np.float32)
        return NetworkPredictor([*layers, copy], self.activation, "identity", np.zeros(width), np.ones(width))

    def _corrupted(self, rows: Matrix, random: np.random.Generator) -> NDArray[np.float32]:
        """Blank some cells, in place. The rest grow to make up for them: a row is the mean of its noisy copies."""
        n_lost = round(256 * self.noise)
        rows *= np.frombuffer(random.bytes(rows.size), np.uint8).reshape(rows.shape) >= min(n_lost, 255)
        rows *= np.float32(256 / max(256 - n_lost, 1))
        return rows
