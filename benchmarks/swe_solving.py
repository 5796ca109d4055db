"""`swe solve` on real instances: with a script that replays recorded patches, and once with a real small model.

python -m benchmarks.swe_solving [replay] [real]
"""

import json
import sys
import tempfile
import time

import jumar
from benchmarks.swe_grading import INSTANCES, PREDICTIONS, rows
from tests.swe.replay import REPRODUCTIONS, recorded_plays, replayer

SMALL_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"


def replay() -> None:
    """Every instance that has both right and wrong recorded patches."""
    instances = [each for each in rows(INSTANCES) if each["instance_id"] in REPRODUCTIONS]
    model, arms = replayer(recorded_plays(instances, rows(PREDICTIONS))), ["gated", "free-form", "single"]
    with tempfile.TemporaryDirectory() as out:
        result = jumar.swe_solve(instances=instances, model=model, arms=arms, actors=False, out=out)
        for name, solution in json.loads((result.out / "solutions.gated.json").read_bytes()).items():
            print(name, [(each["verdict"], each["risk"]) for each in solution["decisions"]], solution["existing_tests"])
    for arm, tally in result.models.items():
        print(f"{arm}: {tally.resolved_instances} of {len(instances)}, {result.arms[arm].cost.calls} calls")
    print(f"The gate against the hidden tests: {result.agreement}", result.unfinished or "")


def real() -> None:
    began, short = time.perf_counter(), {"reply_tokens": 128}
    with tempfile.TemporaryDirectory() as out:
        result = jumar.swe_solve(
            instances=INSTANCES,
            instance_ids=["pallets__flask-5014"],
            model=SMALL_MODEL,
            out=out,
            rounds=1,
            steps=4,
            tool_calls=False,
            worker=short,
            orchestrator=short,
        )
        for file in sorted(result.out.glob("trajectories/*/*/*")):
            story = json.loads(file.read_bytes())
            ran = [
                action["command"] for each in story["messages"] for action in each.get("extra", {}).get("actions", ())
            ]
            print(file.name, story["info"]["exit_status"], ran)
    print(f"{time.perf_counter() - began:.0f} s, {result.arms['gated']}", result.unfinished or "")
    print(f"Resolved: {result.resolved_instances}, empty: {result.empty_patch_instances}")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["replay", "real"]:
        {"replay": replay, "real": real}[part]()
