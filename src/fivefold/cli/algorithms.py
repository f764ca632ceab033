"""`fivefold algorithms`."""

from fivefold.base import catalog
from fivefold.cli import output
from fivefold.cli.parameters import Json


def algorithms(*, json: Json = False) -> None:
    """List the learners, by their names in --models and in Python."""
    learners = sorted(catalog.learners(), key=lambda learner: (not learner.tasks, learner.name, learner.estimator))
    if json:
        fields = ("name", "estimator", "tasks", "inputs", "summary")
        output.print_json({"algorithms": [{key: getattr(learner, key) for key in fields} for learner in learners]})
    else:
        rows = [(one.name if one.tasks else "", one.estimator, ", ".join(one.tasks), one.summary) for one in learners]
        output.print_lines(*output.aligned(("name", "in Python", "tasks", "summary"), rows))
