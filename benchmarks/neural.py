"""Neural networks. Each contestant takes the same number of steps, so quality is that on the test rows."""

import warnings
from functools import partial
from typing import Any

from benchmarks.harness import OURS, Contestant, Race, Scaling
from benchmarks.workloads import Data, classes, fashion, fitting, held_out_log_loss


def _for_fixed_epochs(contestant: Contestant, data: Data) -> Any:
    warnings.filterwarnings("ignore", ".*converged")
    return contestant(data)


def _networks(**parameters: Any) -> dict[str, Contestant]:
    modules = {OURS: "fivefold", "sklearn": "sklearn.neural_network"}
    return {
        name: partial(_for_fixed_epochs, fitting(f"{module}.MLPClassifier", random_state=0, **parameters))
        for name, module in modules.items()
    }


_TABLE = partial(classes, columns=28)
_DEEP = _networks(hidden_layer_sizes=(256, 128), max_iter=5, batch_size=200)

RACES = [
    Race(
        name="mlp",
        title="multilayer perceptron, Fashion-MNIST, 128 hidden units, 5 epochs, batches of 200",
        workload=fashion,
        rows=30_000,
        contestants=_networks(hidden_layer_sizes=(128,), max_iter=5, batch_size=200),
        loss_name="log loss",
        loss=held_out_log_loss,
        must=1.5,
        goal=3,
    ),
    Race(
        name="mlp-table",
        title="multilayer perceptron, 28 columns, 256 and 128 hidden units, 5 epochs, batches of 200",
        workload=_TABLE,
        rows=50_000,
        contestants=_DEEP,
        loss_name="log loss",
        loss=held_out_log_loss,
        must=1.5,
        goal=3,
    ),
    Scaling("mlp-scaling", "multilayer perceptron", _TABLE, 20_000, _DEEP[OURS]),
]
