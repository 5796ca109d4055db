import random

import optuna
import pytest
from ray.tune.schedulers import ASHAScheduler

from jumar.actors.lagging import LaggingASHA, LaggingOptuna

TRIALS, STEPS = 30, 9


class Trial:
    def __init__(self, number, config):
        self.trial_id, self.x, self.steps = str(number), config["x"], 0


def space(trial):
    trial.suggest_float("x", 0, 1)


def asha():
    return ASHAScheduler(metric="risk", mode="min", max_t=STEPS, reduction_factor=3)


def search(lag, scheduler, timing, death_rate=0.0):
    """Tune's control loop in small, with `timing` choosing what happens next. Returns each trial's end."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    searcher, trials, running, most = LaggingOptuna(lag, space, "risk", "min", seed=0), [], [], 0
    while running or len(trials) < TRIALS:
        if len(trials) < TRIALS and timing.random() < 0.5 and (config := searcher.suggest(str(len(trials)))):
            trials.append(Trial(len(trials), config))
            running.append(trials[-1])
            scheduler.on_trial_add(None, trials[-1])
        elif running:
            trial, most = timing.choice(running), max(most, len(running))
            if timing.random() < death_rate:
                trial.steps = 0
                scheduler.on_trial_add(None, trial)
            trial.steps += 1
            result = {"training_iteration": trial.steps, "risk": (trial.x - 0.3) ** 2 + 1 / trial.steps}
            if scheduler.on_trial_result(None, trial, result) == scheduler.STOP:
                searcher.on_trial_complete(trial.trial_id, result)
                running.remove(trial)
    assert most == lag
    return [(trial.x, trial.steps) for trial in trials]


@pytest.mark.parametrize("lag", [2, 5])
def test_a_parallel_search_does_not_depend_on_timing_or_on_deaths(lag):
    first, *others = (search(lag, LaggingASHA(lag, asha()), random.Random(seed), seed / 20) for seed in range(3))
    assert others == [first, first]
    assert {steps for _, steps in first} == {1, 3, STEPS}


def test_plain_asha_is_the_same_at_a_lag_of_one_and_depends_on_timing_above_it():
    assert search(1, LaggingASHA(1, asha()), random.Random(0)) == search(1, asha(), random.Random(1))
    assert search(5, asha(), random.Random(0)) != search(5, asha(), random.Random(1))
