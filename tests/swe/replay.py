"""A scripted model that plays every role of `swe solve`: it writes given scripts, and applies given patches."""

import base64
import json

from jumar.adapters.scripted import ScriptedModel
from jumar.engine.model import Reply, ToolCall
from jumar.engine.swe.briefs import SUBMIT

# Written from each issue's text alone, by a model. Each of these instances has right and wrong recorded patches.
DJANGO = "import django\nfrom django.conf import settings\n"
DJANGO += "settings.configure(DATABASES={'default': {'ENGINE': 'django.db.backends.sqlite3', 'NAME': ':memory:'}})\n"
DJANGO += "django.setup()\n"
PYTEST = """import pathlib, subprocess, sys, tempfile
def run(source, *options):
    folder = tempfile.mkdtemp()
    pathlib.Path(folder, 'test_it.py').write_text(source)
    return subprocess.run([sys.executable, '-m', 'pytest', *options], cwd=folder, capture_output=True, text=True).stdout
"""
REPRODUCTIONS = {
    "django__django-14999": DJANGO
    + """from django.db import connection, migrations, models
from django.db.migrations.state import ProjectState
def apply(operation, state):
    migration = migrations.Migration('m', 'app')
    migration.operations = [operation]
    with connection.schema_editor(collect_sql=True) as editor:
        state = migration.apply(state, editor)
    return state, editor.collected_sql
key = ('id', models.AutoField(primary_key=True))
state, _ = apply(migrations.CreateModel('Owner', [key], options={'db_table': 'owner'}), ProjectState())
state, _ = apply(migrations.CreateModel('Pet', [key, ('owner', models.ForeignKey('app.Owner', models.CASCADE))]), state)
assert apply(migrations.RenameModel('Owner', 'Keeper'), state)[1] == []
""",
    "django__django-17087": DJANGO
    + """from django.db.migrations.writer import MigrationWriter
class Profile:
    class Capability:
        @classmethod
        def default(cls):
            return []
assert MigrationWriter.serialize(Profile.Capability.default)[0].endswith('.Profile.Capability.default')
""",
    "pytest-dev__pytest-7432": PYTEST
    + """source = 'import pytest\\n@pytest.mark.skip\\ndef test_skip_location():\\n    assert 0\\n'
assert 'SKIPPED [1] test_it.py' in run(source, '-rs', '--runxfail')
""",
    "pytest-dev__pytest-7490": PYTEST
    + """source = 'import pytest\\ndef test_it(request):\\n'
source += '    request.node.add_marker(pytest.mark.xfail())\\n    assert 0\\n'
assert '1 xfailed' in run(source)
""",
    "sphinx-doc__sphinx-11445": """import pathlib, tempfile
from sphinx.cmd.build import main
folder = pathlib.Path(tempfile.mkdtemp())
(folder / 'conf.py').write_text("rst_prolog = '.. |psf| replace:: Python Software Foundation'")
(folder / 'index.rst').write_text('Welcome\\n=======\\n\\n.. toctree::\\n\\n   mypackage\\n')
page = ':mod:`mypackage2`\\n=================\\n\\nContent\\n\\nSubheading\\n----------\\n'
(folder / 'mypackage.rst').write_text(page)
main(['-q', '-b', 'text', str(folder), str(folder / 'out')])
assert 'mypackage2' in (folder / 'out' / 'index.txt').read_text()
""",
    "sympy__sympy-21847": """import sympy
x, y, z = sympy.symbols('x y z')
assert x * y**2 in set(sympy.itermonomials([x, y, z], 3, min_degrees=3))
assert x * y**2 in set(sympy.itermonomials([x, y, z], 4, min_degrees=3))
""",
    "sympy__sympy-23262": """from sympy import lambdify
assert lambdify([], (1,))() == (1,)
assert lambdify([], (1, 2))() == (1, 2)
""",
    "sympy__sympy-24066": """from sympy import exp
from sympy.physics import units
from sympy.physics.units.systems.si import SI
SI._collect_factor_and_dimension(100 + exp(units.second / (units.ohm * units.farad)))
""",
}


def piped(text):
    return f"echo {base64.b64encode(text.encode()).decode()} | base64 -d"


def replacing(patch):
    """A command that leaves the tree with this patch and no other."""
    return f"git checkout -q . && git clean -qfd && {piped(patch)} | patch -s -p1 --fuzz=5 --no-backup-if-mismatch"


def replayer(plays):
    """`plays` maps a part of an issue's text to its scripts and its commands, one for each stint in turn."""

    def answer(request):
        if request.schema:
            return json.dumps({"tasks": ["Try the first way.", "Try the second way."]})
        task = request.messages[1]["content"]
        scripts, commands = next(play for text, play in plays.items() if text.strip() in task)
        if len(request.messages) > 2:
            command = f"echo {SUBMIT}; echo note of stint {request.sample}"
        elif "/tmp/repro/" in task.rpartition("# Instructions")[2]:
            command = "; ".join(
                ["mkdir /tmp/repro", *(f"{piped(text)} > /tmp/repro/{name}" for name, text in scripts.items())]
            )
        else:
            stint = request.sample or "second way" in task  # a server is not told the sample
            command = commands[min(stint, len(commands) - 1)]
        if not request.tools:
            return f"I will run this.\n```bash\n{command}\n```"
        return Reply("", tool_calls=(ToolCall("call", "bash", json.dumps({"command": command})),))

    return ScriptedModel(answer)


def recorded_plays(instances, recorded):
    """A wrong patch, then a right one, then wrong ones to the end."""
    plays = {}
    for instance in instances:
        own = [each for each in recorded if each["instance_id"] == instance["instance_id"]]
        right, wrong = ([each["model_patch"] for each in own if each["resolved"] == wanted] for wanted in (True, False))
        scripts = {"issue.py": REPRODUCTIONS[instance["instance_id"]]}
        plays[instance["problem_statement"]] = scripts, [replacing(each) for each in (wrong[0], right[0], wrong[-1])]
    return plays
