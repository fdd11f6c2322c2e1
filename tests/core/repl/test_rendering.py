"""Markdown, tables and diffs as lines of text."""

import difflib
import re

import pytest
from agent_core import ToolResult, printable
from agent_core.builtins.repl.calls import Running, ended
from agent_core.builtins.repl.diffs import diff_rows
from agent_core.builtins.repl.markdown import MarkdownStream, render_markdown
from agent_core.builtins.repl.matching import best_matches
from agent_core.builtins.repl.paint import Painter
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

QUICK = settings(derandomize=True, max_examples=60, deadline=None, database=None)
PIECES = ["word ", "宽", "\n", "\n\n", "- ", "1. ", "# ", "```\n", "```py\n", "**", "`", "> ", "    ", "\t", "|a|b|\n"]
PIECES += ["|-|-|\n", "\x1b[2J", "\x1b]0;t\x07", "\r", "&#27;", "[a](b)", "![a](b)", "---\n"]
TABLE = "| File | Reason |\n|---|---|\n| src/shop/checkout/discounts.py | Internationalisation was incomplete |"


def shown(text, width=80):
    return [printable(line) for line in render_markdown(Painter(), text, width)]


@QUICK
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join), st.integers(1, 9))
def test_how_an_answer_is_cut_up_changes_nothing(text, size):
    stream, lines, previews = MarkdownStream(Painter()), [], []
    for start in range(0, len(text), size):
        lines += stream.feed(text[start : start + size], 40)
        previews += stream.preview(40)
    assert lines + stream.finish(40) == render_markdown(Painter(), text, 40)
    assert not any(re.search(r"[\x00-\x08\x0a-\x1f]", re.sub(r"\x1b\[[\d;]*m", "", line)) for line in lines + previews)


@pytest.mark.parametrize(
    "text", ["a List<String> here", "<div>kept</div>", "[1]: https://example.org", "[red]x :smile:"]
)
def test_text_that_looks_like_markup_is_kept(text):
    assert shown(text) == [text]


def test_a_rule_is_an_unbroken_line():
    assert shown("a\n\n---\n\nb", 20) == ["a", "", "─" * 19, "", "b"]


def test_code_is_highlighted_and_copies_as_it_was_written():
    code = [line for n in range(70) for line in (f"def f{n}():", f"\treturn '{'x' * 90}'", "", "")]
    source = "\n".join(["```python", *code, "```"])
    assert shown(source) == ["╭─ python", *code, "╰─"]
    assert "\x1b[" in render_markdown(Painter(), source, 80)[1]


@pytest.mark.parametrize("width", [44, 80, 200])
def test_a_table_stacks_before_it_splits_a_word(width):
    lines = shown(TABLE, width)
    assert max(map(cell_len, lines)) < width
    assert {"src/shop/checkout/discounts.py", "Internationalisation"} <= set(" ".join(lines).split())
    assert lines[0].startswith("File: ") == (width == 44)


@QUICK
@given(*[st.lists(st.sampled_from(["a", "b", "-- c", "++ d", "@@ -1 +1 @@", ""]), max_size=20)] * 2)
def test_diff_lines_carry_their_true_numbers(old, new):
    rows = list(diff_rows("\n".join(difflib.unified_diff(old, new, "a", "b", lineterm="", n=1))))
    marked = [(*gutter.plain.split(), text.plain) for gutter, text in rows if gutter.plain.strip()[-1:] in ("+", "-")]
    assert all({"-": old, "+": new}[mark][int(number) - 1] == text for number, mark, text in marked)
    assert sum(1 if mark == "+" else -1 for _, mark, _ in marked) == len(new) - len(old)


def test_matches_rank_names_above_parts_above_scattered_letters():
    paths = ["chart.py", "tests/test_cart.py", "src/cart.py", "other.py"]
    assert best_matches("cart", paths) == ["src/cart.py", "tests/test_cart.py", "chart.py"]


def test_names_and_products_are_not_taken_for_emphasis():
    assert shown("*So* 2*3*4, x**2 + y**2 and 是**宽**的.") == ["So 2*3*4, x**2 + y**2 and 是宽的."]
    assert shown("Edit __init__.py and **pkg/__main__.py**.") == ["Edit __init__.py and pkg/__main__.py."]


def test_a_failure_is_not_shown_as_stopped_because_of_its_words():
    def head(result):
        return ended(Painter(plain=True), Running("make"), result, 80)[0]

    assert head(ToolResult.error("Interrupted system call")).startswith("FAIL")
    assert head(ToolResult.error("Cut off.", "interrupted")).startswith("stop")
