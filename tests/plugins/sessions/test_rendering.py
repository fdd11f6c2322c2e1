import html
import random
import re

import pytest
from agent_core import Message, ToolCall
from agent_plugin_sessions import GrowingMarkdown, Transcript

BLOCKS = [
    "Some *words*\nover two lines.",
    "# A heading",
    "1. one\n\n2. two\n\n   ```python\n   f(**a, **b)\n\n   g()\n   ```",
    "| a | b |\n|--:|---|\n| 1 | 2 |",
    "```\n# no heading\n\n- no list\n```",
    "> quoted\n> - item",
    "Underlined\n---",
]


def shown(*messages):
    return str(Transcript(messages).__html__())


def text_of(markup):
    return html.unescape(re.sub("<[^>]*>", "", markup))


def test_code_stays_as_written_and_tables_are_tables():
    page = shown(Message("assistant", "\n\n".join(BLOCKS)))
    assert "f(**a, **b)\n\ng()\n" in text_of(page)
    assert '<td class="right">1</td>' in page and 'class="t-o"' in page


@pytest.mark.parametrize(
    "text",
    ["<img src=x onerror=y>", "![a](https://example.com/a.png)", "[a](javascript:x)", '```"><img src=x>\n<img>\n```'],
)
def test_no_text_becomes_an_image_or_a_script(text):
    call = ToolCall("c", text, {text: text})
    details = {"diff": text, "summary": text, "checklist": [{"content": text, "status": text}]}
    reply = Message("assistant", text, reasoning=text, calls=(call,))
    page = shown(Message("user", text), reply, Message("tool", text, call_id="c", details=details))
    assert "<img" not in page and 'href="javascript' not in page


def test_a_call_shows_its_file_and_its_diff():
    call = ToolCall("c", "edit", {"old_string": "a\nb", "path": "x\u202e.py"})
    result = Message("tool", "Edited.", call_id="c", details={"diff": "@@ -1 +1 @@\n-a\n+b\n"})
    page = shown(Message("assistant", calls=(call,)), result)
    assert r'"subject">x\u202e.py' in page and '<span class="added">+b' in page and "a\nb" in page


@pytest.mark.parametrize("text", ["2*3*4", "2**10 or 2**20", "w*h*d", "See __init__.py", "x.__len__()"])
def test_sums_and_names_outside_code_keep_their_signs(text):
    page = shown(Message("assistant", f"{text}, *so* **very** __much__, **1**st"))
    assert f"{text}, <em>so</em> <strong>very</strong> <strong>much</strong>, <strong>1</strong>st" in page


def test_live_output_has_no_terminal_codes():
    transcript = Transcript([Message("assistant", calls=(ToolCall("c", "bash"),))])
    for piece in ("\x1b[3", "2mok\x1b[0m\r\n10%\r", "50%\r"):
        (block,) = transcript.progress("c", output=piece)
    assert ">ok\n50%</pre>" in transcript.html(block)


@pytest.mark.parametrize("seed", range(20))
def test_streamed_markdown_comes_out_as_if_it_were_whole(seed):
    chance = random.Random(seed)
    whole = rest = "\n\n".join(chance.choices(BLOCKS, k=8))
    growing, settled = GrowingMarkdown(), ""
    while rest:
        size = chance.randint(1, 12)
        more, tail, _ = growing.add(rest[:size])
        settled, rest = settled + more, rest[size:]
    assert settled + tail in shown(Message("assistant", whole))


def test_a_long_block_is_not_formatted_again_for_every_piece():
    growing = GrowingMarkdown()
    assert sum(len(growing.add("word " * 10).tail or "") for _ in range(2000)) < 7 * 100_000
