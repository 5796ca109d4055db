"""Writing a finished study down: its memories, its tables and its summary."""

from collections import Counter
from statistics import fmean
from typing import Any

from jumar.engine.bilevel import Acceptance, Arm, Proposal
from jumar.engine.notes import Memories, diff
from jumar.engine.team import Episode
from jumar.experiments.reflecting.results import ArmResult, Reflected, Score, TeamResult, against_majority, columns_of
from jumar.experiments.reflecting.study import Climb, Study
from jumar.store.memory import Change, Memory
from jumar.store.runs import Run


def record(study: Study, run: Run) -> Reflected:
    first, climb = next(iter(study.climbs.items()))
    learned = _memory(study, climb, climb.release.working)
    result = learned if learned.certified else _memory(study, climb, study.start)
    files = {"memory": result} | ({} if learned.memories == result.memories else {"uncertified": learned})
    files |= {arm: _memory(study, each, each.release.working) for arm, each in study.climbs.items() if arm != first}
    for name, memory in files.items():
        run.write(f"{name}.json", memory.model_dump_json(indent=2).encode())
        run.write(f"{name}.md", memory.markdown().encode())
    for name, rows in (("risks", _risks), ("proposals", _proposals), ("test", _test)):
        run.write_table(name, columns_of([row for arm in study.climbs for row in rows(study, arm)]))
    arms, budget, test = {arm: _arm(study, arm) for arm in study.climbs}, study.staff.budget, study.splits.test
    return Reflected(
        **dict(arms[first]),
        task=study.inputs.task.name,
        source=_source(study),
        splits={name: len(examples) for name, examples in study.splits._asdict().items()},
        majority=Score.of(against_majority(test, [0] * len(test))[0]) if study.inputs.task.labels else None,
        calls=budget.total.calls,
        tokens=budget.total.tokens,
        usage=dict(sorted(budget.roles.items())),
        audited=len(study.audited),
        team=_team(study, climb),
        arms={str(arm): each for arm, each in arms.items()},
        memory=result,
        learned=learned,
    )


def _source(study: Study) -> str:
    if not study.inputs.acting_roles:
        return "your agent"
    model = study.settings.role(study.inputs.acting_roles[0]).model
    name = f"the model {model}" if isinstance(model, str) else f"a model given in Python ({type(model).__name__})"
    return f"your agent, on {name}" if study.settings.agent else name


def _memory(study: Study, climb: Climb, memories: Memories) -> Memory:
    return Memory(
        notes=memories.execution,
        strategy=memories.strategy,
        certified=climb.release.certified,
        statement=climb.release.guarantee,
        task=study.inputs.task.instruction,
        instruction=study.inputs.solo.instruction,
        turns=study.inputs.solo.turns,
        history=[*study.inputs.start.history, *map(_change, climb.loop.proposals)],
    )


def _change(proposal: Proposal) -> Change:
    level, step = proposal.edit.level, proposal.step
    changed = diff(proposal.incumbent.at(level), proposal.candidate.at(level))
    return Change(
        round=proposal.turn.round + 1,
        level=level,
        diff=changed,
        verdict=step.verdict,
        reason=step.reason,
        gain=step.gain,
    )


def _audited_gain(study: Study, proposal: Proposal) -> float | None:
    if not study.audited:
        return None
    return round(study.audited_risk(proposal.incumbent) - study.audited_risk(proposal.candidate), 12)


def _arm(study: Study, arm: Arm) -> ArmResult:
    climb, test, acceptance = study.climbs[arm], study.splits.test, Acceptance()
    release, proposals = climb.release, climb.loop.proposals
    for proposal in proposals:
        acceptance.count(_audited_gain(study, proposal) or 0, proposal.step.accepted)
    grades = [attempt.grade for attempt in study.scored(release.working, test)]
    has_classes = grades and study.inputs.task.labels
    return ArmResult(
        before=Score.of(release.before),
        after=Score.of(release.after),
        gain=release.gain,
        over_majority=against_majority(test, [grade.score for grade in grades])[1] if has_classes else None,
        certified=release.certified,
        guarantee=release.guarantee,
        proposals=len(proposals),
        accepted=sum(proposal.step.accepted for proposal in proposals),
        rounds=len(climb.by_round) - 1,
        stopped=climb.stopped,
        outcomes=dict(sorted(Counter(grade.kind for grade in grades).items())),
        acceptance=acceptance if study.audited else None,
    )


def _risks(study: Study, arm: Arm) -> list[dict[str, Any]]:
    """On the audit's examples. Without an audit, on each round's train batch, which the next round brings."""
    climb = study.climbs[arm]
    risks = list(map(study.audited_risk, climb.by_round)) if study.audited else climb.train_risks
    moved = [False, *(old != new for old, new in zip(climb.by_round, climb.by_round[1:], strict=False))]
    return [
        {"run": arm, "round": number, "risk": risk, "accepted": accepted}
        for number, (risk, accepted) in enumerate(zip(risks, moved, strict=False))
    ]


def _proposals(study: Study, arm: Arm) -> list[dict[str, Any]]:
    return [
        {"arm": arm, "worker": proposal.turn.worker, "probes": proposal.step.probes}
        | _change(proposal).model_dump()
        | {"audited_gain": _audited_gain(study, proposal)}
        for proposal in study.climbs[arm].loop.proposals
    ]


def _test(study: Study, arm: Arm) -> list[dict[str, Any]]:
    test = study.splits.test
    old, new = study.scored(study.start, test), study.scored(study.climbs[arm].release.working, test)
    return [
        {"arm": arm, "id": example.id, "group": example.group, "question": example.prompt, "answer": example.answer}
        | {"before": before.grade.score, "output_before": before.output}
        | {"after": after.grade.score, "output_after": after.output}
        | {"kind": after.grade.kind, "diagnostic": after.grade.diagnostic}
        for example, before, after in zip(test, old, new, strict=False)
    ]


def _team(study: Study, climb: Climb) -> TeamResult | None:
    attempts = study.scored(climb.release.working, study.splits.test)
    episodes = [attempt for attempt in attempts if isinstance(attempt, Episode) and attempt.couplings]
    if not episodes:
        return None
    chosen = [episode.couplings[episode.chosen] for episode in episodes]
    names = ("workers", "kappa", "d_max", "local", "guarantee")
    means = {name: fmean(getattr(coupling, name) for coupling in chosen) for name in names}
    return TeamResult(**means, moves=fmean(episode.moves for episode in episodes))
