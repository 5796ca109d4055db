"""swebench's own runner, with Jumar's local sandboxes in place of Docker. So no container is started or stopped.

python -m benchmarks.swe_official INSTANCES PREDICTIONS run|regrade     (it writes logs/ in the working folder)
"""

import io
import shlex
import sys
import tarfile
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import Mock, patch

from swebench.harness import run_evaluation
from swebench.harness.utils import get_predictions_from_file

from jumar.adapters.swe.host import find_tree
from jumar.adapters.swe.local import Local
from jumar.engine.sandbox import Limits
from jumar.engine.swe.instances import Instance
from jumar.store.swe_instances import read_instances

WORKERS, TIMEOUT = 2, 1800


class Container(ExitStack):
    """Its root is read-only, so every file that the runner copies in goes to /tmp."""

    def __init__(self, instance: Instance) -> None:
        super().__init__()
        self.id = instance.id
        self._sandbox = self.enter_context(Local(Limits(seconds=TIMEOUT)).open(instance.issue.environment))
        api = SimpleNamespace(
            exec_create=lambda _, command: {"Id": command.replace("/eval.sh", "/tmp/eval.sh")},
            exec_start=lambda command, stream: [self.exec_run(command).output],
        )
        self.client = SimpleNamespace(api=api)

    def start(self) -> None:
        pass

    def exec_run(self, command: str | list[str], **_: Any) -> SimpleNamespace:
        done = self._sandbox.run(shlex.split(command) if isinstance(command, str) else command)
        return SimpleNamespace(exit_code=done.status, output=done.output)

    def put_archive(self, _: str, content: bytes) -> None:
        with tarfile.open(fileobj=io.BytesIO(content)) as archive:
            for member in archive:
                self._sandbox.write(f"/tmp/{member.name}", archive.extractfile(member).read())


def row(instance: Instance) -> dict[str, Any]:
    """The runner adds its own record of the tests' exit status."""
    script = "\n".join(line for line in instance.script.split("\n") if "SWEBENCH_TEST_EXIT_CODE" not in line)
    return {
        "instance_id": instance.id,
        "image": instance.id,
        "repo": instance.issue.repo,
        "version": instance.version,
        "FAIL_TO_PASS": list(instance.fail_to_pass),
        "PASS_TO_PASS": list(instance.pass_to_pass),
        "eval_script": script,
        "log_parser": instance.log_parser,
        "eval_type": instance.eval_type,
    }


def main(instances_file: str, predictions_file: str, mode: str) -> None:
    instances = {each.id: each for each in read_instances(Path(instances_file), "test", [], "local", find_tree)}
    predictions = get_predictions_from_file(predictions_file, instances_file, "test")
    client = Mock()
    client.containers.create = lambda image, **_: Container(instances[image])
    specs = [run_evaluation.make_test_spec(row(instances[each["instance_id"]])) for each in predictions]
    # All models in one pool, which is kinder than the one run for each model that its command needs.
    work = [(*pair, client, "jumar", TIMEOUT, mode == "regrade") for pair in zip(specs, predictions, strict=True)]
    with patch.object(run_evaluation, "cleanup_container", lambda _, container, __: container.close()):
        run_evaluation.run_threadpool(run_evaluation.run_instance, work, WORKERS)


if __name__ == "__main__":
    main(*sys.argv[1:])
