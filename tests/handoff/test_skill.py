import re
from importlib.resources import files

from opencheckpoint.document import parse
from opencheckpoint.inspection import inspect
from opencheckpoint.structure import schema

SKILL = files("opencheckpoint").joinpath("skill/SKILL.md").read_text(encoding="utf-8")


def test_it_begins_with_a_name_and_a_description():
    assert re.match(r"---\nname: opencheckpoint\ndescription: [^\n:]{50,1024}\n---\n", SKILL)


def test_its_example_is_valid_and_can_be_restored():
    example = parse(re.search(r"```json\n.*?```", SKILL, re.DOTALL)[0])
    assert example.warnings == ()
    assert inspect(example).verdict == "needs_checks"
    found = inspect(example, ["transfer"], passed=["invoice", "sign-off"])
    assert (found.verdict, found.stops, found.blocked) == ("can_continue", (), ())


def test_it_marks_every_required_member_of_the_root():
    assert all(f"`{name}`!" in SKILL for name in schema()["required"])
