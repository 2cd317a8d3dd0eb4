"""Messages: every code that is raised has its wording and no other has, and the analysis itself writes no English."""

import ast
import math
import re
from pathlib import Path

import numpy as np
from jinja2 import meta

import noisyvote
from noisyvote.wording import Message
from noisyvote.wording.message import catalogue
from noisyvote.wording.templates import environment

SOURCE = Path(noisyvote.__file__).parent


def nodes_in(folder):
    for file in folder.rglob("*.py"):
        yield from ((file, node) for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))))


# Each call of `Message.of`, as its code and the names of its values. A code that is not a literal fails here.
RAISED = {
    (ast.literal_eval(node.args[0]), frozenset(keyword.arg for keyword in node.keywords))
    for _, node in nodes_in(SOURCE)
    if isinstance(node, ast.Call) and ast.unparse(node.func) == "Message.of"
}


def test_the_codes_that_are_raised_are_those_that_are_worded():
    assert {code for code, _ in RAISED} == set(catalogue())


def test_no_code_is_worded_twice():
    codes = re.findall(r"^([\w.]+):", (SOURCE / "wording/catalogue.yaml").read_text(encoding="utf-8"), re.MULTILINE)
    assert codes == list(catalogue())


def test_each_message_is_given_the_values_that_its_wording_uses():
    templates = environment()
    for code, given in RAISED:
        templates.from_string(catalogue()[code])  # compiling it finds an unknown filter
        assert given == meta.find_undeclared_variables(templates.parse(catalogue()[code])), code


def test_the_analysis_holds_no_sentences():
    nodes = list(nodes_in(SOURCE / "analysis"))
    docstrings = {node.value for _, node in nodes if isinstance(node, ast.Expr)}
    texts = {node.value for _, node in nodes if isinstance(node, ast.Constant) and node not in docstrings}
    phrases = {text for text in texts if isinstance(text, str) and re.search(r"[a-z],? [a-z]", text)}
    assert phrases == {"assumptions not met"}  # a value of the column `verdict` in theory.csv


def test_a_message_comes_back_from_json_with_its_inner_messages():
    remedies = Message.of("remedy.scrub", period_s=math.inf), Message.of("remedy.more_rows", rows=np.float64(45678))
    advice = Message.of("remedy.any_of", changes=remedies, on_rows=np.False_)
    stored = Message.model_validate_json(advice.model_dump_json())
    assert {stored} == {advice}
    assert str(stored) == ("a scrub every inf s, or about 46,000 rows would decide it")


def test_a_users_text_stays_text():
    label = "{{ 6 * 7 }} <b>&"
    assert str(Message.of("scenario.onset_after_mission", effect=label)).startswith(f"{label} begins")


def test_a_code_from_a_later_release_is_shown_with_its_values():
    assert str(Message(code="later.code", values={"rows": 3})) == "later.code {'rows': 3}"
