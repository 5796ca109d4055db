"""Running Ray Tune the way that every Jumar job needs: quietly, on reused actors, leaving no state behind."""

import logging
import os
import tempfile
from collections.abc import Sequence
from typing import Any
from unittest.mock import patch

from ray import tune
from ray.tune.schedulers import TrialScheduler
from ray.tune.search import Searcher

from jumar.engine.errors import JumarError

ENVIRONMENT = {
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # or Tune swallows Ctrl-C
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",  # the journal is what resumes a search
    "TUNE_WARN_EXCESSIVE_EXPERIMENT_CHECKPOINT_SYNC_THRESHOLD_S": "0",
    "RAY_AIR_NEW_OUTPUT": "0",
}
RESTARTS = 2


class TrialFailed(JumarError):
    """Raised once Tune has run all the others to their end."""


def run_trials(
    trainable: Any,
    searcher: Searcher,
    scheduler: TrialScheduler,
    trials: int,
    parallel: int,
    callbacks: Sequence[tune.Callback] = (),
) -> list[dict[str, Any]]:
    """Each trial's last result. `trials` = -1 goes on until the searcher is finished. A killed trial starts over."""
    with (
        tempfile.TemporaryDirectory(prefix="jumar-tune-") as scratch,
        patch.dict(os.environ, ENVIRONMENT),
        # It prints a traceback for a lost trial, which it then restarts. One that stays lost is raised below.
        patch.object(logging.getLogger("ray.tune.execution.tune_controller"), "disabled", True),
        patch.object(logging.getLogger("ray.tune.tune"), "disabled", True),
    ):
        results = tune.Tuner(
            trainable,
            tune_config=tune.TuneConfig(
                search_alg=searcher,
                scheduler=scheduler,
                num_samples=trials,
                max_concurrent_trials=parallel,
                reuse_actors=True,
            ),
            run_config=tune.RunConfig(
                storage_path=scratch,
                verbose=0,
                callbacks=list(callbacks),
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                failure_config=tune.FailureConfig(max_failures=RESTARTS),
            ),
        ).fit()
        if results.errors:
            cause = str(results.errors[0]).strip().splitlines()[-1].strip()
            raise TrialFailed(f"A trial failed: {cause}\nNothing is lost. Continue with `jumar resume`.")
        return [results[index].metrics or {} for index in range(len(results))]
