import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jumar.engine.errors import InputError
from jumar.engine.model import Reply
from jumar.engine.notes import Edit, Note
from jumar.engine.reflection import read_edit
from jumar.store.memory import Memory

A, B, C = Note("Rule a."), Note("Rule b."), Note("Rule c.")
LINES = st.lists(st.sampled_from(["x", "- Output: y", "- Input: z", "  é", "<!-- Strategy -->", "", "# h"]), max_size=4)
TEXTS = LINES.map(lambda lines: "\n".join(["start", *lines, "end"]))


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.lists(st.builds(Note, TEXTS, TEXTS), max_size=3))
def test_both_files_give_back_the_notes(tmp_path_factory, examples):
    folder, memory = tmp_path_factory.getbasetemp(), Memory(notes=(A, *examples), strategy=(B,), certified=True)
    for name in ("memory.json", "memory.md"):
        memory.save(folder / name)
        assert Memory.load(folder / name) == memory


def test_spaces_that_an_editor_leaves_change_no_note(tmp_path):
    memory = Memory(notes=(Note("Be brief."), Note("Two\n\nparts", "yes"), Note("One", "no")))
    (tmp_path / "memory.md").write_text(memory.markdown().replace("\n", "  \n"))
    assert Memory.load(tmp_path / "memory.md").notes == memory.notes


def test_a_prompt_comes_back_as_it_was(tmp_path):
    prompt = "# Role\nYou help.\n\n\n- one\n\n    code\n\n- Input: a\n- Output: b\n\nBye."
    (tmp_path / "prompt.txt").write_bytes(b"\xef\xbb\xbf" + prompt.replace("\n", "\r\n").encode())
    assert Memory.load(tmp_path / "prompt.txt").render() == prompt


def test_the_first_format_opens_and_a_later_one_is_refused(tmp_path):
    file = tmp_path / "memory.json"
    file.write_text(
        '{"format": 1, "notes": [{"text": "q", "answer": "a"}, {"text": "r"}], "instruction": "i", "turns": true}'
    )
    assert [tuple(message.values()) for message in Memory.load(tmp_path).messages("new")] == [
        ("system", "i\n\nr"),
        ("user", "q"),
        ("assistant", "a"),
        ("user", "new"),
    ]
    file.write_text('{"format": 2}')
    with pytest.raises(InputError, match="newer Jumar"):
        Memory.load(file)


def test_past_the_cap_old_examples_go_first_and_the_users_prompt_never():
    prompt, example = Note("A long prompt of the user's.", given=True), Note("q", "answer")
    assert Edit(add=(C,)).applied((prompt, A, example, B), cap=21) == (prompt, A, B, C)
    assert Edit(add=(C,)).applied((prompt, A, example, B), cap=14) == (prompt, B, C)


@pytest.mark.parametrize(
    ("reply", "edit"),
    [
        (Reply("Sure:\n- **ADD:** Rule c.\nrewrite 1: Rule c.\nREMOVE 2\nREMOVE 9"), Edit((C,), ((A, C),), (B,))),
        (Reply("Here are my notes:\n```\n1. Rule   c.\n```"), Edit((C,))),
        (Reply("ADD: Rule c.\nADD: Half a ru", truncated=True), Edit((C,))),
        (Reply("Add the numbers first."), Edit((Note("Add the numbers first."),))),
        (Reply("ADD: " + "long " * 500), Edit()),
        (Reply(""), Edit()),
    ],
)
def test_reading_a_reflection(reply, edit):
    assert read_edit(reply, (A, B)) == edit


def test_a_certificate_outlasts_an_editors_spaces_and_not_an_edit(tmp_path):
    file = tmp_path / "memory.md"
    Memory(notes=(Note("Send refunds to alder."), Note("A parcel\nis late", "birch")), certified=True).save(file)
    written = file.read_text()
    file.write_bytes(written.replace("\n", " \r\n").encode())
    assert Memory.load(file).certified
    file.write_text(written.replace("alder", "cedar"))
    assert not Memory.load(file).certified
