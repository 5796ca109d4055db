"""The built-in processes as one would write them directly, for NumPy or for a batched JAX scan.

They share no code with Jumar's kernels, so the tests also use them as independent answers. Each takes the array module,
the parameters and the number of runs, and gives `start(draw)`, `step(state, t, draw)` and `observe(state, t)`.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

Peer = tuple[Callable[..., Any], Callable[..., Any], Callable[..., dict[str, Any]]]


def one_risk(xp: Any, runs: int, first: float, step: Callable[..., Any]) -> Peer:
    return lambda draw: xp.full(runs, first, float), step, lambda risk, t: {"risk": risk}


def gated(xp: Any, p: Any, runs: int) -> Peer:
    def step(risk: Any, t: Any, draw: Any) -> Any:
        kept = 1 - p.c2 if p.decrease == "fixed" else draw() ** (p.c2 / (1 - p.c2))
        return xp.where(draw() < p.c1 * risk**p.beta, risk * kept, risk)

    return one_risk(xp, runs, p.r0, step)


def slipping(xp: Any, p: Any, runs: int) -> Peer:
    """`step` of examples/process.py."""

    def step(risk: Any, t: Any, draw: Any) -> Any:
        luck = draw()
        helped = xp.where(luck < p.c1 * risk**p.beta, risk * (1 - p.c2), risk)
        return xp.where(luck > 1 - p.slip, risk + 0.1 * (1 - risk), helped)

    return one_risk(xp, runs, p.r0, step)


def reflect_once(xp: Any, error: Any, gamma: Any, nu: Any, draw: Any) -> Any:
    mean = (1 - gamma) * error + nu
    return mean + (2 * draw() - 1) * xp.minimum(mean, 1 - mean)


def freeform(xp: Any, p: Any, runs: int) -> Peer:
    return one_risk(xp, runs, p.e0, lambda error, t, draw: reflect_once(xp, error, p.gamma, p.nu, draw))


def leader(xp: Any, p: Any, runs: int) -> Peer:
    def step(error: Any, t: Any, draw: Any) -> Any:
        followers = p.e0
        for _ in range(p.rounds):
            followers = reflect_once(xp, followers, p.gamma, p.nu, draw)
        return reflect_once(xp, error, p.gamma_o, p.nu_o + p.coupling * followers, draw)

    return one_risk(xp, runs, p.v0, step)


def ambiguous(xp: Any, p: Any, runs: int) -> Peer:
    def step(state: Any, t: Any, draw: Any) -> Any:
        plus, minus, lead = state
        luck = draw()
        first, second = luck < p.mu, luck > 1 - p.mu
        if p.gate == "history":
            lead = lead + first - second
            first, second = first & (lead > 0), second & (lead < 0)
        pull = p.kappa * (first | second)
        return plus + pull * (second - plus), minus + pull * (first - minus), lead

    def observe(state: Any, t: Any) -> dict[str, Any]:
        return {"risk": (state[0] + state[1]) / 2, "plus": state[0], "minus": state[1]}

    return lambda draw: (xp.full(runs, p.e0, float), xp.full(runs, p.e0, float), xp.zeros(runs)), step, observe


def drift(xp: Any, p: Any, runs: int) -> Peer:
    def start(draw: Any) -> Any:
        return (xp.full(runs, p.r0, float),) * 2 + (xp.zeros(runs),) * 3 + (xp.zeros(runs, bool),) * 2

    def shift(state: Any, luck: Any) -> Any:
        return (p.r1 + (2 * luck() - 1) * min(p.r1, 1 - p.r1), state[1], *start(None)[2:])

    def step(state: Any, t: Any, draw: Any) -> Any:
        is_shift = (t > 1) & ((t - 1) % p.period == 0) & (t - 1 <= p.period * p.shifts)
        if xp is np:
            state = shift(state, draw) if is_shift else state
        else:
            import jax

            state = jax.lax.cond(is_shift, lambda own: shift(own, draw), lambda own: own, state)
        risk, anchor, regret, to_detect, to_recover, detected, recovered = state
        recovered = recovered | (risk <= p.target)
        helped = risk * draw() ** (p.c2 / (1 - p.c2))
        candidate = xp.where(draw() < p.c1 * risk**p.beta, helped, risk + p.harm * (1 - risk))
        accepted = (
            draw() < p.credulity if p.gate == "text-only" else candidate < (anchor if p.gate == "stale" else risk)
        )
        noticed = (accepted | (anchor == risk)) if p.gate == "stale" else p.gate == "re-anchored"
        risk, anchor = xp.where(accepted, candidate, risk), xp.where(accepted, candidate, anchor)
        return (
            risk,
            anchor,
            regret + risk,
            to_detect + ~detected,
            to_recover + ~recovered,
            detected | noticed,
            recovered,
        )

    def observe(state: Any, t: Any) -> dict[str, Any]:
        return {"risk": state[0], "regret": state[2], "rounds_to_detect": state[3], "rounds_to_recover": state[4]}

    return start, step, observe


def games(xp: Any, p: Any, runs: int) -> Peer:
    """On a ring, where every worker has two neighbours. Edge i joins worker i to the next."""
    slack, every = 2 * p.degree * p.kappa, xp.arange(runs)

    def put(table: Any, row: Any, values: Any) -> Any:
        if xp is not np:
            return table.at[row].set(values)
        table[row] = values
        return table

    def start(draw: Any) -> Any:
        terms = p.kappa * (2 * draw(p.workers, p.actions, p.actions) - 1)
        chosen = (draw(p.workers) * p.actions).astype(int)
        return draw(p.workers, p.actions), terms, chosen, xp.zeros(runs), xp.zeros(runs)

    def step(state: Any, t: Any, draw: Any) -> Any:
        payoffs, terms, chosen, moves, mismatch = state
        worker = (t - 1) % p.workers
        left, right, old = chosen[worker - 1], chosen[(worker + 1) % p.workers], chosen[worker]
        better = payoffs[worker] - payoffs[worker, old, every] > slack
        moved = better.any(axis=0)
        new = xp.where(moved, (better * draw(p.actions)).argmax(axis=0), old)
        after, before = (terms[worker - 1, left, own, every] + terms[worker, own, right, every] for own in (new, old))
        return payoffs, terms, put(chosen, worker, new), moves + moved, xp.maximum(mismatch, abs(after - before))

    def observe(state: Any, t: Any) -> dict[str, Any]:
        payoffs, terms, chosen, moves, mismatch = state
        workers = xp.arange(p.workers)[:, None]
        gains = payoffs.max(axis=1) - payoffs[workers, chosen, every]
        shortfall = (gains - terms[workers, chosen, xp.roll(chosen, -1, axis=0), every]).sum(axis=0)
        return {"shortfall": shortfall, "best_gain": gains.max(axis=0), "moves": moves, "mismatch": mismatch}

    return start, step, observe


def summarise(seen: dict[str, Any]) -> dict[str, Any]:
    return {name: (values.mean(), values.std()) for name, values in seen.items()}


def with_numpy(peer: Callable[..., Peer], process: Any, runs: int, rounds: Sequence[int]) -> list[dict[str, Any]]:
    """Each observed value's mean and standard deviation, at each recorded round."""
    generator = np.random.default_rng(0)
    start, step, observe = peer(np, process, runs)

    def draw(*shape: int) -> Any:
        return generator.random((*shape, runs))

    state, recorded, wanted = start(draw), [], set(rounds)
    for t in range(1, rounds[-1] + 1):
        state = step(state, t, draw)
        if t in wanted:
            recorded.append(summarise(observe(state, t)))
    return recorded


def with_jax(peer: Callable[..., Peer], process: Any, runs: int, rounds: Sequence[int]) -> Callable[[], Any]:
    """A compiled scan over the recorded rounds, in float32, with JAX's own generator."""
    import jax
    import jax.numpy as jnp

    start, step, observe = peer(jnp, process, runs)

    def drawing(key: Any, t: Any) -> Callable[..., Any]:
        keys = iter(jax.random.split(jax.random.fold_in(key, t), 8))
        return lambda *shape: jax.random.uniform(next(keys), (*shape, runs))

    @jax.jit
    def simulate(key: Any) -> Any:
        def stretch(state: Any, ends: Any) -> Any:
            state = jax.lax.fori_loop(ends[0] + 1, ends[1] + 1, lambda t, own: step(own, t, drawing(key, t)), state)
            return state, summarise(observe(state, ends[1]))

        return jax.lax.scan(stretch, start(drawing(key, 0)), jnp.array([[0, *rounds[:-1]], rounds]).T)[1]

    return lambda: jax.block_until_ready(simulate(jax.random.key(0)))
