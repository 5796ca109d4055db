"""Resource Contest with simulated agents, wrong 30% of the time: every arm in every setting.

python benchmarks/contest_arms.py [SEEDS]
"""

import sys
import time

import jumar
from jumar.engine.contest.game import GAMES

seeds = int(sys.argv[1]) if len(sys.argv) > 1 else 300
for setting in GAMES:
    used = time.process_time()
    result = jumar.play_contest(setting=setting, seeds=seeds, actors=False)
    print(f"{setting}: ceiling {result.ceiling / result.oracle:.2%}; {time.process_time() - used:.0f} s of CPU")
    for name, arm in result.arms.items():
        switched = "" if arm.switched_in_two is None else f", switched in 2 rounds {arm.switched_in_two:.1%}"
        print(f"  {name:15} {arm.mean:.2f} +- {arm.high - arm.mean:.2f}, {arm.of_oracle:.2%}{switched}", flush=True)
