"""Which checks run on which cases, given the user's names, `--set`, `--claim` and `--process`."""

from collections.abc import Mapping, Sequence
from typing import Any

from jumar.engine.errors import InputError, unknown_name
from jumar.engine.settings import checked
from jumar.experiments.checks.base import Case, Check
from jumar.experiments.checks.registry import CHECKS
from jumar.experiments.processes import sweep
from jumar.kernels.process import Process

MOST_CASES = 2000


def select_cases(
    names: Sequence[str],
    params: Mapping[str, Any],
    claim: Mapping[str, Any],
    custom: type[Process] | None,
    tolerance: float,
) -> dict[Check[Any], list[Case[Any]]]:
    """A parameter applies to every chosen check whose process has it."""
    for name in names:
        if name.lower() not in CHECKS:
            raise unknown_name("check", name, CHECKS)
    checks = [CHECKS[name](tolerance) for name in dict.fromkeys(map(str.lower, names or CHECKS))]
    if custom:
        checks = _applying_to(custom, checks, claim, were_named=bool(names))
    claimable = {name: None for check in checks for name in check.process.model_fields}
    for given, known in ((params, custom.model_fields if custom else claimable), (claim, claimable)):
        for name in given:
            if name not in known:
                raise unknown_name("parameter", name, known)
    return {check: _cases(check, params, claim, custom) for check in checks}


def _applying_to(
    custom: type[Process], checks: list[Check[Any]], claim: Mapping[str, Any], were_named: bool
) -> list[Check[Any]]:
    known = {*custom.model_fields, *claim}
    applying = [check for check in checks if check.constants and known.issuperset(check.constants)]
    for check in checks:
        if were_named and not check.constants:
            raise InputError(f"{check.name} is about its own process, so it takes no --process.")
        if were_named and check not in applying:
            raise InputError(f"{check.name} needs the constants {', '.join(check.constants)}. Give them with --claim.")
    if not applying:
        raise InputError("Say what the process should meet: --claim c1, c2 and beta, or --claim gamma and nu.")
    return applying


def _cases(
    check: Check[Any], params: Mapping[str, Any], claim: Mapping[str, Any], custom: type[Process] | None
) -> list[Case[Any]]:
    kind, found = custom or check.process, []
    for chosen in sweep({name: value for name, value in params.items() if name in kind.model_fields}):
        # A point of the grid that clashes with the user's values is left out, unless they all do.
        refusals = []
        for point in check.custom_grid if custom else check.grid:
            try:
                case = _case(check, checked(kind, point | chosen, "parameter"), claim)
            except InputError as refusal:
                refusals.append(refusal)
            else:
                found += [case] if case not in found else []
        if len(refusals) == len(check.custom_grid if custom else check.grid):
            raise refusals[0]
        if len(found) > MOST_CASES:
            raise InputError(f"{check.name} would have over {MOST_CASES:,} cases. Sweep fewer values.")
    return found


def _case(check: Check[Any], simulated: Process, claim: Mapping[str, Any]) -> Case[Any]:
    own = simulated.model_dump()
    if not isinstance(simulated, check.process):
        own = {name: own[name] for name in check.constants if name in own} | {"r0": own["r0"], "e0": own["r0"]}
    constants = {name: value for name, value in (own | dict(claim)).items() if name in check.process.model_fields}
    claimed = checked(check.process, constants, "parameter")
    for process in (simulated, claimed):
        if isinstance(process, check.process) and (need := check.unmet_assumption(process)):
            raise InputError(f"{check.name} assumes {need}.")
    return Case(simulated, claimed)
