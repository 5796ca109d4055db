"""From the seasons to the summary and the run folder's tables."""

from math import inf
from statistics import fmean
from typing import Any

import jax
import numpy as np
from pydantic import BaseModel

from jumar.engine.bilevel import Acceptance
from jumar.engine.overcooked.layout import GRIDS, POINTS
from jumar.engine.overcooked.situations import macro_name
from jumar.experiments.fit import Fit, fit
from jumar.experiments.overcooked.seasons import Replay, Season
from jumar.experiments.tournament import ArmScore, Tournament, total_acceptance
from jumar.kernels.overcooked.rules import start
from jumar.kernels.overcooked.solved import Solved
from jumar.store.runs import Run

Seasons = dict[str, dict[int, Season]]
Columns = dict[str, list[Any]]

FITTED_FIRST = ("grounded", "adaptive", "fixed-5", "one-sample", "self-gated", "free-form")
SCORE_COLUMNS = ("score", "first_delivery", "delivered", "risk", "gate_episodes")


class KitchenArmResult(ArmScore):
    """`mean` is the score of an episode."""

    of_optimum: float
    first_delivery: ArmScore | None
    """Its tick, in the episodes that had one."""
    delivered: float
    """The share of episodes that had one."""
    of_best_pace: float
    """The fewest ticks to it over the ticks taken. An episode with none counts as 0."""
    risk: ArmScore | None
    gate_episodes: float
    """What the gate played, in each seed."""
    acceptance: Acceptance | None
    replies_unread: int
    """A model's replies that named no macro or no roles."""
    memory: str
    """Where the first seed's ended."""


class Limits(BaseModel):
    optimum: int
    """The best score without counters or under-filled pots."""
    first_delivery: int
    macros: int
    """The best score of any sequence of macros."""
    macros_proved: bool
    """If not, the search was cut short, and the macros may allow more."""
    playbook: int
    """The score of simulated cooks who never err."""


class Overcooked(Tournament):
    layout: str | None
    """A built-in layout's name."""
    grid: tuple[str, ...]
    horizon: int
    limits: Limits
    arms: dict[str, KitchenArmResult]
    fitted_arm: str | None
    fit: Fit | None
    """`jumar fit` on that arm's oracle risks, which are the table `risks`."""


def summarise(run: Run, kitchen: Solved, seasons: Seasons, facts: Tournament) -> Overcooked:
    audits = {arm: log for arm, own in seasons.items() if any((log := _risk_log(own)).get("round", ()))}
    fitted = next((arm for arm in FITTED_FIRST if arm in audits), None)
    if run.path:
        _write_tables(run, kitchen, seasons, audits)
    if fitted:
        run.write_table("risks", audits[fitted])
    soups, is_proved = kitchen.arrays["ceiling"]
    limits = Limits(
        optimum=kitchen.optimum,
        first_delivery=kitchen.verifier.pace[0],
        macros=POINTS * int(soups),
        macros_proved=bool(is_proved),
        playbook=POINTS * int(kitchen.faultless().served.sum()),
    )
    return Overcooked(
        **dict(facts),
        layout=next((name for name, rows in GRIDS.items() if rows == kitchen.layout.rows), None),
        grid=kitchen.layout.rows,
        horizon=kitchen.horizon,
        limits=limits,
        arms={arm: _result(list(own.values()), limits) for arm, own in seasons.items()},
        fitted_arm=fitted,
        fit=fit(audits[fitted]) if fitted else None,
    )


def _result(seasons: list[Season], limits: Limits) -> KitchenArmResult:
    score = _bounded([season.score for season in seasons], 0, limits.optimum)
    firsts = [season.first_delivery for season in seasons if season.first_delivery is not None]
    risks = [season.risk for season in seasons if season.risk is not None]
    return KitchenArmResult(
        **dict(score),
        of_optimum=score.mean / limits.optimum,
        first_delivery=_bounded(firsts, limits.first_delivery, inf) if firsts else None,
        delivered=fmean(season.delivered for season in seasons),
        of_best_pace=fmean(season.pace for season in seasons),
        risk=_bounded(risks, 0, 1) if risks else None,
        gate_episodes=fmean(season.gate_episodes for season in seasons),
        acceptance=total_acceptance([season.acceptance for season in seasons if season.acceptance]),
        replies_unread=sum(season.unreadable for season in seasons),
        memory=seasons[0].memory,
    )


def _bounded(values: list[float], least: float, most: float) -> ArmScore:
    """With few seeds, Student's interval reaches past what is possible."""
    score = ArmScore.of(values)
    if score.low is not None and score.high is not None:
        score.low, score.high = max(score.low, least), min(score.high, most)
    return score


def _risk_log(seasons: dict[int, Season]) -> Columns:
    """In the form that `jumar fit` reads. Its rounds are the gate's decisions."""
    rows = [
        {"run": f"seed {seed}", "round": number, "risk": risk, "accepted": accepted}
        for seed, season in seasons.items()
        for number, (risk, accepted) in enumerate(zip(season.risks, [False, *season.accepted], strict=False))
    ]
    return _columns(rows)


def _write_tables(run: Run, kitchen: Solved, seasons: Seasons, audits: dict[str, Columns]) -> None:
    every = [(arm, seed, season) for arm, own in seasons.items() for seed, season in own.items()]
    scores = [{"arm": arm, "seed": seed, **season.model_dump(include={*SCORE_COLUMNS})} for arm, seed, season in every]
    run.write_table("scores", _columns(scores))
    logs = {arm: {"arm": [arm] * len(log["run"]), **log} for arm, log in audits.items()}
    run.write_table("audits", _stacked(list(logs.values())))
    run.write_table("replays", _stacked([_frames(kitchen, arm, each.replay) for arm, _, each in every if each.replay]))


def _frames(kitchen: Solved, arm: str, replay: Replay) -> Columns:
    """A row for the start and for each tick. A macro stands on the row from which it is carried out."""
    later, served = kitchen.replay(np.array(replay.actions, np.uint8))
    states = jax.tree.map(np.append, start(kitchen.layout, 1), later)
    count, idle = len(served) + 1, [["", ""]]
    macros = [list(map(macro_name, pair)) for pair in replay.macros] if replay.macros else idle * len(served)
    return {
        "arm": [arm] * count,
        "tick": list(range(count)),
        "score": [0, *(POINTS * served.cumsum()).tolist()],
        "to_delivery": kitchen.verifier.ticks(states).tolist(),
        **{name: np.transpose(part).tolist() for name, part in states._asdict().items() if name != "counters"},
        "roles": [list(replay.roles or idle[0])] * count,
        "macros": macros + idle,
    }


def _columns(rows: list[dict[str, Any]]) -> Columns:
    return {name: [row[name] for row in rows] for name in (rows[0] if rows else ())}


def _stacked(tables: list[Columns]) -> Columns:
    return {name: [cell for part in parts for cell in part] for name, parts in _columns(tables).items()}
