import difflib
import re

import pytest
from agent_core import Agent
from agent_core.testing import ScriptedProvider
from agent_plugin_git import numbered, show_changes
from agent_plugin_github_review.findings import inert, split_review
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

FILES = [{"filename": "src/a b.py", "patch": "@@ -1,2 +4,2 @@\n same\n-old\n+new\n\\ No newline at end of file"}]
seeded = settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
MARKUP = ["`", "```", "\n", "\r", "    ", "- ", "> ", "\\", "@ada", "&#64;ada", "<img src=u>", "![x](u)"]
lines = st.lists(st.sampled_from(["a", "b", "", "-c", "+d", "@@ -1 +9 @@", "\\"]), max_size=25)


@seeded
@given(lines, lines)
def test_numbers_are_those_of_the_new_file(old, new):
    patch = "\n".join(list(difflib.unified_diff(old, new, lineterm=""))[2:])
    assert all(new[number - 1] == line[1:] for number, line in numbered(patch) if number)


@seeded
@given(st.lists(st.sampled_from(["- src/a b.py:5: word", "- x.py:1: word", "  word", "```", "", "word"]), max_size=12))
def test_no_word_of_an_answer_is_lost(pieces):
    answer = "\n".join(pieces)
    body, comments = split_review(answer, FILES)
    assert " ".join([body, *(each["body"] for each in comments)]).count("word") == answer.count("word")


@pytest.mark.parametrize("start", ["- src/a b.py:5:", "1. `src/a b.py:5` -", "* **src/a b.py:5-6**:", "src/a b.py:5"])
def test_the_ways_in_which_models_write_a_finding(start):
    body, (comment,) = split_review(f"Summary.\n{start} Wrong.\n  Mend it:\n```py\nx\n```\nThe end.", FILES)
    assert (body, comment["line"], comment["body"]) == ("Summary.\nThe end.", 5, "Wrong.\n  Mend it:\n```py\nx\n```")


def test_mentions_images_and_html_are_disarmed_outside_code():
    code = "\n\nUse `@cache`:\n```\na < b\n```"
    assert inert(f"@ada ![x](u) <img>{code}") == f"@\u200bada !\u200b[x](u) <\u200bimg>{code}"


@settings(seeded, max_examples=300)
@given(st.lists(st.sampled_from(MARKUP), max_size=10).map("".join))
@example("`a\nb` @ada `c`")
@example("```\na\n``` \n@ada\n```\nb\n```")
@example("|a|b|\n|-|-|\n|`x|<img src=u>`|")
def test_nothing_live_is_left_however_code_is_marked(text):
    page = MarkdownIt().enable("table").render(inert(text))
    assert not re.search("@ada|<img", re.sub("<code.*?</code>", "", page, flags=re.DOTALL))


async def test_files_that_do_not_fit_are_named(agent_workspace):
    files = [{"filename": "big", "patch": "+x\n" * 9999}, *FILES, {"filename": "huge", "changes": 9}]
    async with Agent(ScriptedProvider([]), model_context_length=4000).session() as session:
        diff, left_out = await show_changes(session, files)
    assert ("    5 +new" in diff, left_out) == (True, ["big", "huge"])
