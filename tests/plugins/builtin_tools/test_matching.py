import subprocess
import tracemalloc

import pytest
from agent_core import ToolError
from agent_core.testing import require_program
from agent_plugin_builtin_tools.diffing import unified_diff
from agent_plugin_builtin_tools.globs import compile_glob
from agent_plugin_builtin_tools.matching import replace
from hypothesis import assume, given, settings
from hypothesis import strategies as st

seeded = settings(derandomize=True, deadline=None)
noise = st.text("ab \t\r\n“'–\udce9", max_size=30)


@seeded
@given(noise, noise, st.sampled_from(["\n", "\r\n", "\r"]))
def test_only_the_matched_span_changes(before, after, newline):
    text = f"{before}<one{newline}two>{after}"
    assert replace(text, "<one\ntwo>", "<one\n1.5\n2>") == (f"{before}<one{newline}1.5{newline}2>{after}", 1)


@seeded
@given(noise, noise, noise)
def test_any_edit_applies_or_explains(text, old, new):
    try:
        edited, count = replace(f"<{text}>", old, new)
    except ToolError as error:
        assert "old_string" in str(error)
    else:
        assert count == 1 and edited.startswith("<") and edited.endswith(">")


@settings(derandomize=True, deadline=None, max_examples=30)
@given(*[st.lists(st.sampled_from(["a\n", "b\n", "c\r\n", "d"]), min_size=1, max_size=4).map("".join)] * 2)
def test_git_applies_the_diff(tmp_path_factory, old, new):
    assume(old != new)
    require_program("git")
    folder, same = tmp_path_factory.mktemp("diff"), "".join(f"line {n}\n" for n in range(9))
    (folder / "f").write_bytes((same + old).encode())
    diff = unified_diff(same + old, same + new, "f")
    subprocess.run(["git", "-c", "core.autocrlf=false", "apply"], input=diff.encode(), cwd=folder, check=True)
    assert (folder / "f").read_bytes().decode() == same + new


@pytest.mark.parametrize(
    ("glob", "path", "matches"),
    [
        ("*.py", "a/b/c.py", True),
        ("*.py", "a.py/c", False),
        ("src/*.py", "src/a/b.py", False),
        ("./src/**/*.{ts,tsx}", "src/b.tsx", True),
        ("src/**", "src/a/b", True),
        ("test_?.[!c]y", "x/test_a.py", True),
        ("app/[id]/*.js", "app/[id]/page.js", True),
    ],
)
def test_globs(glob, path, matches):
    assert bool(compile_glob(glob).fullmatch(path)) is matches


@pytest.mark.parametrize("whole", [False, True])
def test_a_diff_of_millions_of_short_lines_takes_memory_like_the_text(whole):
    before = "a\n" + "12\n" * 2_100_000 + "end"
    tracemalloc.start()
    try:
        diff = unified_diff(before, "a\nb\n" if whole else before[:-3] + "fin", "f")
        assert tracemalloc.get_traced_memory()[1] < 8 * len(before)
    finally:
        tracemalloc.stop()
    assert diff.split("\n", 3)[2] == ("@@ -1,2100002 +1,2 @@" if whole else "@@ -2099999,4 +2099999,4 @@")
    assert diff.endswith("+a\n+b\n" if whole else "+fin\n\\ No newline at end of file\n")


def test_replacing_many_matches_keeps_the_ending_of_each():
    text = "12\n12\r\n" * 100_000
    assert replace(text, "12\n", "3\n4\n", everywhere=True) == ("3\n4\n3\r\n4\r\n" * 100_000, 200_000)
