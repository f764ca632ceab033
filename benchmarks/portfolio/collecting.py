"""The same random candidates on every table, with what each predicted for held-out rows and how long it took."""

import math
import time
import warnings
from pathlib import Path

import numpy as np

from benchmarks.portfolio.tables import Source
from fivefold.core import deadline
from fivefold.core.threads import on_cores
from fivefold.search.candidates import Candidate, draw_settings
from fivefold.search.fitting import Fitter, is_skewed
from fivefold.search.objective import Objective
from fivefold.search.request import Request, set_up
from fivefold.search.trial import Validation

DRAWS = {"symmetric": 22, "boosting": 18, "mlp": 18, "svm": 7, "logistic": 6, "ridge": 6, "lasso": 2}
DRAWS |= {"extra-trees": 3, "forest": 2, "knn": 3}
_HELD_OUT_ROWS = 1100
_SECONDS_A_CANDIDATE = 2.0


def collect(source: Source, folder: Path, out: Path) -> None:
    warnings.simplefilter("ignore")
    deadline.now = time.process_time  # so that other work on the machine changes nothing
    task = "regression" if out.parent.name == "regression" else None
    setup = set_up(Request(source.read(folder), source.target, task=task, holdout=0, ignore=source.ignore), print)
    problem, fitter = setup.problem, Fitter(setup.problem, setup.splitter, 0)
    folds = setup.splitter.folds(problem.rows, 5)[: math.ceil(5 * _HELD_OUT_ROWS / len(problem.rows))]
    objective = Objective.of(problem, np.concatenate([fold.held_out for fold in folds]))
    learners, skewed = {learner.name: learner for learner in setup.learners}, is_skewed(problem, problem.rows)
    found = []
    for number, (name, count) in enumerate(DRAWS.items()):
        for draw in range(count if name in learners else 0):
            settings = draw_settings(learners[name], bool(task), np.random.default_rng([number, draw]))
            candidate = Candidate.of(learners[name], settings | ({} if skewed else {"transform": None}))
            validation, seconds = Validation(fitter, candidate), 0.0
            with on_cores(1):
                for place, fold in enumerate(folds):
                    with deadline.within(_SECONDS_A_CANDIDATE / len(folds)):
                        seconds += validation.add_fold(place, fold)
                outputs = validation.outputs(objective, math.inf)[0]
            found.append((name, settings, validation.parameters(), seconds, outputs))
    names, settings, settled, seconds, outputs = map(np.array, zip(*found, strict=True))
    about = {"y": objective.y, "kind": objective.kind, "skewed": skewed}
    np.savez(out, names=names, settings=settings, settled=settled, seconds=seconds, outputs=outputs, **about)
