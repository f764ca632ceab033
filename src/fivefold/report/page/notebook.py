"""What Jupyter shows for a model, a profile and a leaderboard: a little HTML with no script, from what is stored."""

from collections.abc import Sequence

from fivefold.data.profiling.profile import Profile
from fivefold.model.trained import Model
from fivefold.report.page.case import Case
from fivefold.report.page.contest import Trial, chosen_sentence, trial_table
from fivefold.report.page.language import Language
from fivefold.report.page.of_profile import columns_figure, profile_verdict
from fivefold.report.page.rendering import render
from fivefold.report.page.scores import score_table
from fivefold.report.page.verdict import model_verdict

_MOST_TRIALS = 30
_say = Language("en")


def model_html(model: Model) -> str:
    verdict = model_verdict(Case.of_training(model), _say)
    table = score_table(model.test, _say) if model.test else None
    note = _say.sentences(chosen_sentence(model, _say), _say("notebook-report"))
    return render("notebook.html", _say, verdict=verdict, table=table, note=note)


def profile_html(profile: Profile) -> str:
    columns = columns_figure(profile, _say)
    return render("notebook.html", _say, verdict=profile_verdict(profile, _say), table=columns.body, note=columns.note)


def leaderboard_html(trials: Sequence[Trial], metric: str) -> str:
    note = _say("notebook-trials", n=_MOST_TRIALS, all=len(trials)) * (len(trials) > _MOST_TRIALS)
    return render(
        "notebook.html", _say, verdict=None, table=trial_table(trials[:_MOST_TRIALS], metric, _say), note=note
    )
