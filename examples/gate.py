import random

import jumar


def probe(item: int) -> tuple[float, float]:  # the old and the new prompt's risk on one item: 0 is right, 1 is wrong
    difficulty = random.Random(item).random()  # stands in for running and grading both
    return float(difficulty > 0.6), float(difficulty > 0.75)


decision = jumar.Gate(delta=0.05, max_probes=1000).decide(probe)
print(decision.accepted, decision)
