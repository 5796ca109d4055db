"""Every state and reward of Jumar's kitchen against overcooked-ai 1.1.0's, over random and greedy play.

python -m benchmarks.kitchen_agreement [STEPS]
"""

import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import jax
import numpy as np

from benchmarks.peers.environments import peer_python
from jumar.engine.overcooked.layout import GRIDS, POINTS, SOUP, Layout
from jumar.kernels.compiling import run_compiled
from jumar.kernels.overcooked.greedy import play_greedy
from jumar.kernels.overcooked.rules import ACTIONS, Kitchen
from jumar.kernels.overcooked.solved import rollout
from jumar.kernels.overcooked.space import split_actions
from jumar.store.files import cache_folder

HORIZON = 200
REQUIREMENTS = ("--no-deps", "overcooked-ai==1.1.0", "gym==0.26.2", "cloudpickle", "numpy")
"""What its rules import. The rest of what it asks for is for notebooks and drawing."""
BUSY = np.array([3, 3, 3, 3, 1, 7]) / 20
"""Odds that favour interacting, so that counters and under-filled pots are often met."""


def mixed_play(layout: Layout, episodes: int, seed: int = 0) -> Any:
    """A quarter each: uniformly random, busily random, greedy, and greedy up to some tick and then busily random."""
    random, shape = np.random.default_rng(seed), (episodes, HORIZON)
    keys = random.integers(2**32, size=(episodes, 2), dtype=np.uint32)
    greedy, _ = play_greedy(layout, keys, HORIZON, str(cache_folder("jax")))
    busy = ACTIONS * random.choice(ACTIONS, shape, p=BUSY) + random.choice(ACTIONS, shape, p=BUSY)
    lapsing = np.where(np.arange(HORIZON) < random.integers(HORIZON, size=(episodes, 1)), greedy, busy)
    kinds = [random.integers(ACTIONS**2, size=shape), busy, greedy, lapsing]
    return np.choose(np.arange(episodes)[:, None] % len(kinds), kinds).astype(np.uint8)


def in_jumar(layout: Layout, actions: Any) -> tuple[Any, Kitchen]:
    """By episode and tick, the state's fields and then the reward."""
    kitchens, served = run_compiled(rollout, str(cache_folder("jax")), split_actions(actions.T), layout=layout)
    return np.stack([*jax.tree.leaves(kitchens), POINTS * served]).T, jax.tree.map(np.asarray, kitchens)


def in_overcooked_ai(layout: Layout, actions: Any) -> Any:
    """A built-in layout is loaded from that package's own files."""
    name = next((name for name, rows in GRIDS.items() if rows == layout.rows), "")
    script = Path(__file__).parent / "peers" / "overcooked_ai_replay.py"
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "actions.npz"), Path(folder, "states.npy")
        np.savez(source, name=name, rows=layout.rows, counters=layout.counters, actions=actions)
        subprocess.run([peer_python(*REQUIREMENTS), script, source, target], check=True)
        return np.load(target)


def agreement(layout: Layout, actions: Any) -> Counter[str]:
    """The steps that differ, and how many exercised the rarer rules."""
    ours, kitchens = in_jumar(layout, actions)
    held = np.array(kitchens.held)
    return Counter(
        steps=actions.size,
        differing=int((ours != in_overcooked_ai(layout, actions)).any(axis=2).sum()),
        paying=int((ours[..., -1] > 0).sum()),
        with_soup_on_a_counter=int((np.array(kitchens.counters) >= SOUP).any(axis=0).sum()),
        with_short_soup_in_hand=int((held > SOUP).any(axis=0).sum()),
    )


if __name__ == "__main__":
    episodes = -(-int(float(sys.argv[1] if sys.argv[1:] else 1e6)) // (HORIZON * len(GRIDS)))
    results = {name: agreement(Layout(rows), mixed_play(Layout(rows), episodes)) for name, rows in GRIDS.items()}
    for name, counts in results.items():
        print(f"{name}: " + ", ".join(f"{count:,} {what.replace('_', ' ')}" for what, count in counts.items()))
    sys.exit(any(counts["differing"] for counts in results.values()))
