import numpy as np
import pytest

from jumar import Ascent, AscentSettings, InputError
from jumar.engine.world import World, calibrate, proposed_risk, win_and_loss


def test_wins_and_losses_match_drawn_items():
    own, other, coin = np.random.default_rng(0).random((3, 200_000))
    old, new = own < 0.4, np.where(coin < 0.3, own, other) < 0.25
    assert win_and_loss(0.4, 0.25, 0.3) == pytest.approx(((old & ~new).mean(), (new & ~old).mean()), abs=0.003)


def live_ascent(world, settings, seed, journal=None, held_out=10_000):
    """The real loop, on items drawn as the world describes them. A candidate is its own true risk."""
    random, luck = np.random.default_rng(seed), {}
    name = f"run {seed}"
    ascent = Ascent(world.r0, settings, items=None, held_out=held_out, key=repr, journal=journal, name=name)

    def drain():
        while probes := ascent.ask():
            for probe in probes:
                common, coin = luck.setdefault((probe.split, probe.item), random.random(2))
                ascent.tell(probe, (common if coin < world.shared else random.random()) < probe.candidate)

    while ascent.climbing:
        risk = proposed_risk(ascent.incumbent, random.random() < world.helpful, random.random(), world.gain, world.harm)
        ascent.propose(float(risk), calls=world.proposal_calls)
        drain()
    ascent.finish()
    drain()
    return ascent


@pytest.mark.parametrize("rule", ["climb", "betting"])
def test_calibration_recovers_the_world_that_made_the_decisions(rule):
    world = World(r0=0.5, helpful=0.3, gain=0.7, harm=0.5, shared=0.8, proposal_calls=4)
    settings = AscentSettings(rule=rule, budget=1000 if rule == "climb" else 2000)
    fitted = calibrate([step for seed in range(25) for step in live_ascent(world, settings, seed, held_out=9).steps])
    for name in ("helpful", "gain", "harm", "shared"):
        assert getattr(fitted, name) == pytest.approx(getattr(world, name), abs=0.12), name
    assert fitted.r0 == pytest.approx(0.5, abs=0.15)
    assert fitted.proposal_calls == 4


def test_a_short_run_gives_a_rough_world_and_other_arms_do_not_inflate_its_cost():
    gated = live_ascent(World(), AscentSettings(rule="fixed", budget=400), 0, held_out=9).steps
    free = live_ascent(World(), AscentSettings(rule="always", budget=400), 1, held_out=9).steps
    fitted = calibrate([step for step in gated if step.probes] + free)
    assert fitted.proposal_calls == 10
    assert 0.05 < fitted.helpful < 0.95


def test_too_few_decisions_are_refused():
    with pytest.raises(InputError, match="needs 3 decisions"):
        calibrate(live_ascent(World(), AscentSettings(budget=50), 0, held_out=9).steps)
