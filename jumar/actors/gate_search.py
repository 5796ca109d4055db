"""Ray Tune's search over gate settings: Optuna suggests, and ASHA stops the poor ones early."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import optuna
from ray import tune
from ray.tune.schedulers import ASHAScheduler

from jumar.actors.lagging import LaggingASHA, LaggingOptuna
from jumar.actors.simulator import use_one_core
from jumar.actors.tuning import run_trials
from jumar.cluster.capacity import require
from jumar.kernels.ensemble import Ensemble, Shard
from jumar.kernels.noisy import MOST_ITEMS_A_ROUND, Noisy
from jumar.store.files import cache_folder, fingerprint

INSTALMENTS = 9
"""A trial's runs come in this many parts. ASHA judges it after the first and the third."""


def suggest(trial: optuna.Trial, rules: Sequence[str], budget: int) -> dict[str, Any]:
    """Sizes are whole rounds of the simulator, so that one compiled program serves each rule."""

    def items(name: str, most: int) -> int:
        return MOST_ITEMS_A_ROUND * trial.suggest_int(name, 1, max(most // MOST_ITEMS_A_ROUND, 1), log=True)

    rule, share = trial.suggest_categorical("kind", rules), trial.suggest_float("share", 0.005, 0.6, log=True)
    chosen: dict[str, Any] = {"rule": rule, "certify_share": round(share, 3)}
    if rule == "climb":
        chosen["screen"] = items("screen_rounds", 64)
        chosen["max_probes"] = chosen["screen"] * trial.suggest_int("looks", 1, 64, log=True)
    else:
        chosen["max_probes"] = items("cap_rounds", budget // 4)
    if rule in ("climb", "betting"):
        chosen["give_up"] = round(trial.suggest_float(f"{rule}_level", 0.02, 0.95), 2)
    return {"gate": chosen}


@dataclass(frozen=True)
class Search:
    base: Noisy
    rules: Sequence[str]
    runs: int
    seed: int
    known: Mapping[str, float]
    """The instalments that an earlier attempt journalled, by key."""


class GateTrial(tune.Trainable):
    def setup(self, config: dict[str, Any], search: Search) -> None:  # type: ignore[override]
        use_one_core()
        self.search = search
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.gate, self.risks = new_config["gate"], list[float]()
        return True

    def step(self) -> dict[str, Any]:
        """Every trial meets the same random numbers, so chance largely cancels between them."""
        search, index = self.search, len(self.risks)
        key, size = fingerprint([self.gate, index])[:16], -(-search.runs // INSTALMENTS)
        if (risk := search.known.get(key)) is None:
            process = search.base.model_copy(update=self.gate)
            ensemble = Ensemble(process.kernel(), search.runs, (process.horizon(),), search.seed)
            tally = ensemble.simulate(Shard(index * size, size), str(cache_folder("jax")))
            risk = float(tally.moments["risk"].mean[0])
        self.risks.append(risk)
        return {"risk": sum(self.risks) / (index + 1), "key": key, "instalment": risk, "runs": size * (index + 1)}

    def save_checkpoint(self, checkpoint_dir: str) -> None:
        """A trial is cheaper to repeat than to store."""


class _Relay(tune.Callback):
    def __init__(self, on_result: Callable[[dict[str, Any]], None], on_trial: Callable[[], None]) -> None:
        self.on_result, self.on_trial = on_result, on_trial

    def on_trial_result(self, iteration: int, trials: list[Any], trial: Any, result: dict[str, Any], **_: Any) -> None:
        self.on_result(result)

    def on_trial_complete(self, iteration: int, trials: list[Any], trial: Any, **_: Any) -> None:
        self.on_trial()

    def __reduce__(self) -> tuple[Any, ...]:
        return tune.Callback, ()  # Tune pickles its callbacks, and these hold the open journal


def search_gates(
    search: Search,
    trials: int,
    parallel: int,
    on_result: Callable[[dict[str, Any]], None],
    on_trial: Callable[[], None],
) -> list[dict[str, Any]]:
    """Each trial's settings, with the mean final risk over the runs that it was allowed."""
    require("CPU", 1, "A trial")  # or Tune would wait for ever
    space, verbosity = partial(suggest, rules=search.rules, budget=search.base.budget), optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        finals = run_trials(
            tune.with_parameters(GateTrial, search=search),
            LaggingOptuna(parallel, space, "risk", "min", seed=search.seed % 2**32),
            LaggingASHA(parallel, ASHAScheduler(metric="risk", mode="min", max_t=INSTALMENTS, reduction_factor=3)),
            trials,
            parallel,
            [_Relay(on_result, on_trial)],
        )
    finally:
        optuna.logging.set_verbosity(verbosity)
    return [{"gate": last["config"]["gate"], "risk": last["risk"], "runs": last["runs"]} for last in finals]
