import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.extend.random import threefry2x32_p
from scipy import stats

from jumar.kernels.maths import log32, log64, log_one_minus, power64
from jumar.kernels.random import Purpose, Stream, key_of, threefry, to_uniform

KNOWN_ANSWERS = [  # Random123's, for Threefry-2x32 with 20 rounds: key, counter, output
    ((0, 0), (0, 0), (0x6B200159, 0x99BA4EFE)),
    ((0xFFFFFFFF, 0xFFFFFFFF), (0xFFFFFFFF, 0xFFFFFFFF), (0x1CB996FC, 0xBB002BE7)),
    ((0x13198A2E, 0x03707344), (0x243F6A88, 0x85A308D3), (0xC4923A9C, 0x483DF7A0)),
]


@pytest.fixture(autouse=True)
def wide_types():
    with jax.enable_x64():
        yield


@pytest.fixture
def stream(wide_types):
    return Stream(jnp.asarray(key_of(3)), jnp.arange(50_000, dtype=jnp.uint32))


@pytest.mark.parametrize(("key", "counter", "output"), KNOWN_ANSWERS)
def test_threefry_gives_its_known_answers(key, counter, output):
    assert tuple(map(int, threefry(*np.array([*key, *counter], np.uint32)))) == output


def test_threefry_agrees_with_jax():
    words = np.random.default_rng(0).integers(0, 2**32, (4, 1000), np.uint32)
    np.testing.assert_array_equal(threefry(*words), threefry2x32_p.bind(*words))


def test_uniforms_stay_inside_the_interval_and_reach_tiny_chances():
    for dtype in (jnp.float32, jnp.float64):
        least, most = to_uniform(jnp.array([0, 2**32 - 1], jnp.uint32), dtype)
        assert 0 < least < 1e-9
        assert 1 - 1e-7 < most < 1


def test_draws_follow_their_laws_and_are_independent(stream):
    random = stream.at(Purpose.START, 0)
    draws = {"uniform": random.uniform(), "norm": random.normal(), "expon": random.exponential()}
    for law, values in draws.items():
        assert stats.kstest(values, law).pvalue > 0.001
    others = [stream.step(jnp.uint32(done)).uniform() for done in range(3)]
    assert np.abs(np.triu(np.corrcoef([*draws.values(), *others]), 1)).max() < 0.02


def test_a_step_gets_the_same_draws_alone_or_fused(stream):
    for stored in (False, True):
        for done, fused in zip((6, 7), stream.two_steps(jnp.uint32(3), stored=stored), strict=True):
            alone = stream.step(jnp.uint32(done))
            np.testing.assert_array_equal([fused.word(), fused.word()], [alone.word(), alone.word()])


def test_the_quick_arithmetic_agrees_with_numpy():
    values = np.concatenate(
        [np.geomspace(1e-300, 1e300, 999), np.linspace(0.5, 2, 999), [1 - 1e-12, 0, -1, np.inf, np.nan]]
    )
    bases, exponents = np.meshgrid([0, 1e-30, 0.3, 1, 7, -2, -1, np.inf], [0, 0.52, 1, 2, 3, -1.5])
    shares = np.geomspace(1e-12, 0.999, 999).astype(np.float32)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(log64(values), np.log(values), rtol=1e-14)
        np.testing.assert_allclose(log32(values[:499]), np.log(values[:499]), rtol=1e-6)
        np.testing.assert_allclose(power64(bases, exponents, lambda compute: compute()), bases**exponents, rtol=1e-12)
    np.testing.assert_allclose(log_one_minus(shares), np.log1p(-shares.astype(float)), rtol=1e-6)
