"""Lemma 1, Theorem 1 and Corollary 1: better responses in weakly coupled games."""

from collections.abc import Iterator

from jumar.engine.verdicts import Claim
from jumar.experiments.checks.base import Case, Check, Sample, cases
from jumar.experiments.ensembles import Plan
from jumar.kernels.games import Games


def slack_of(game: Games) -> float:
    return 2 * game.degree * game.kappa


class GameCheck(Check[Games]):
    process = Games
    runs = 1 << 18
    grid = cases(
        "workers actions degree kappa couplings",
        (2, 2, 1, 0.001, "extreme"),
        (2, 2, 1, 0.2, "extreme"),
        (2, 2, 0, 0.2, "uniform"),
        (4, 4, 2, 0.0, "uniform"),
        (4, 4, 2, 0.02, "uniform"),
        (4, 4, 2, 0.1, "extreme"),
        (4, 4, 2, 1.0, "extreme"),
        (6, 3, 5, 0.03, "extreme"),
        (12, 3, 3, 0.05, "uniform"),
    )

    def unmet_assumption(self, process: Games) -> str | None:
        return None if process.slack is None else "the slack at 2 degree kappa, so `slack` cannot be set"

    def plan(self, case: Case[Games], horizon: int | None) -> Plan:
        # Each move raises the mover's own payoff, so it has at most actions - 1 of them.
        assert isinstance(case.simulated, Games)
        enough = case.simulated.workers * (case.simulated.actions - 1)
        return Plan(case.simulated, self.runs, (max(horizon or 0, enough),))


class Lemma1(GameCheck):
    name = "lemma-1"
    statement = "One worker's move changes the team's utility and its own payoff by amounts at most 2 d kappa apart."

    def unmet_assumption(self, process: Games) -> None:
        return None

    def claims(self, claimed: Games, sample: Sample) -> Iterator[Claim]:
        yield Claim("largest mismatch", sample.rounds, sample.worst("mismatch"), "<=", slack_of(claimed))


class Theorem1(GameCheck):
    name = "theorem-1"
    statement = "Moves that gain more than the slack each raise the team's utility, and end where none is left."

    def claims(self, claimed: Games, sample: Sample) -> Iterator[Claim]:
        yield Claim("largest gain left", sample.rounds, sample.worst("best_gain"), "<=", slack_of(claimed))
        yield Claim("moves that did not help the team", sample.rounds, sample.worst("setbacks"), "<=", 0.0)


class Corollary1(GameCheck):
    name = "corollary-1"
    statement = "At every such equilibrium the team's utility is at least J_loc - 2.5 N d kappa."

    def claims(self, claimed: Games, sample: Sample) -> Iterator[Claim]:
        bound = 2.5 * claimed.workers * claimed.degree * claimed.kappa
        yield Claim("largest shortfall", sample.rounds, sample.worst("shortfall"), "<=", bound)
