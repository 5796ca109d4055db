"""Optuna and ASHA, made to give the same search however long each parallel trial takes.

Trial k is suggested and judged on trials 0 to k - lag alone, even if later ones have finished. With a lag of 1 they are
the plain searcher and scheduler.
"""

from collections import deque
from copy import deepcopy
from typing import Any

from ray.tune.schedulers import ASHAScheduler, FIFOScheduler
from ray.tune.search.optuna import OptunaSearch

Result = dict[str, Any]


class LaggingOptuna(OptunaSearch):
    def __init__(self, lag: int, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._lag, self._untold = lag, deque[str]()
        self._endings: dict[str, tuple[Result | None, bool]] = {}

    def suggest(self, trial_id: str) -> Result | None:
        if len(self._untold) == self._lag:
            if self._untold[0] not in self._endings:
                return None
            oldest = self._untold.popleft()
            super().on_trial_complete(oldest, *self._endings.pop(oldest))
        self._untold.append(trial_id)
        return super().suggest(trial_id)

    def on_trial_result(self, trial_id: str, result: Result) -> None:
        """Optuna learns from a trial's last result alone."""

    def on_trial_complete(self, trial_id: str, result: Result | None = None, error: bool = False) -> None:
        self._endings[trial_id] = result, error


class LaggingASHA(FIFOScheduler):
    """Goes with a `LaggingOptuna` of the same lag, which holds a trial back until those that judge it have ended."""

    def __init__(self, lag: int, settled: ASHAScheduler) -> None:
        super().__init__()
        self._lag, self._settled = lag, settled
        self._open: dict[Any, tuple[ASHAScheduler, list[Result]]] = {}

    def on_trial_add(self, tune_controller: Any, trial: Any) -> None:
        if trial in self._open:  # its actor died, and it starts over
            return
        if len(self._open) == self._lag:
            _, results = self._open.pop(oldest := next(iter(self._open)))
            for result in results:
                self._settled.on_trial_result(tune_controller, oldest, result)
            self._settled.on_trial_remove(tune_controller, oldest)
        self._settled.on_trial_add(tune_controller, trial)
        self._open[trial] = deepcopy(self._settled), []

    def on_trial_result(self, tune_controller: Any, trial: Any, result: Result) -> str:
        judge, results = self._open[trial]
        results.append(dict(result))
        return judge.on_trial_result(tune_controller, trial, result)
