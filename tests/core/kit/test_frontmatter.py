import subprocess
import sys

import pytest
import yaml
from agent_core.kit.frontmatter import dump, parse
from hypothesis import given, settings
from hypothesis import strategies as st

quick = settings(derandomize=True, deadline=None, max_examples=150)


def test_almost_yaml_is_read_line_by_line():
    document = parse(
        "---\nargument-hint: [env] | up | down\ndescription: Deploy: fast\n  and safely\ntools:\n\t- read\n---\nBody"
    )
    assert document.text("argument-hint") == "[env] | up | down"
    assert document.text("description") == "Deploy: fast and safely"
    assert document.items("tools") == ["read"]
    assert document.body == "Body"
    assert "not valid YAML" in document.problems[0]


@pytest.mark.parametrize(
    "value",
    ["read, bash(git diff *)", "read bash(git diff *)", '[read, "bash(git diff *)"]', "\n- read\n- bash(git diff *)"],
)
def test_a_list_may_be_written_in_any_way(value):
    assert parse(f"---\nAllowed_Tools: {value}\n---\n").items("allowed-tools") == ["read", "bash(git diff *)"]


@pytest.mark.parametrize("value", ["[file]", "1.10", "no", "007", "2027-01-02", "2027-13-45", "Fix bug #12", "{x}"])
def test_text_is_what_was_typed_and_unknown_keys_stay(value):
    document = parse(f"---\nhint: {value}\nextra: {{a: 1}}\n---\n")
    assert document.text("hint") == value
    assert document.meta["extra"] == {"a": 1}


def test_bom_crlf_and_missing_header():
    document = parse("\ufeff\r\n--- \r\nname: a b\r\n---\r\n\r\none\r\ntwo\r\n")
    assert (document.meta, document.body, document.problems) == ({"name": "a b"}, "one\ntwo", [])
    assert parse("\n# Title\ntext").summary() == "Title"


def test_flags_and_comments():
    document = parse("---\n# note\na: 'Yes'\nb: false\nmodel: big # costly\n---\n")
    assert (document.flag("a"), document.flag("b", True), document.flag("c", True)) == (True, False, True)
    assert document.text("model") == "big"


def test_horizontal_rules_and_unclosed_headers_lose_no_text():
    assert parse("---\nSome prose\n---\nMore").body == "---\nSome prose\n---\nMore"
    unclosed = parse("---\nname: x\nBody")
    assert unclosed.body.endswith("name: x\nBody")
    assert "closing" in unclosed.problems[0]


def test_expanding_deep_and_huge_headers_are_bounded():
    aliases = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))
    for header in (aliases, "a: " + "[" * 20_000 + "\n", "a: " + "x" * 1_000_000 + "\n", "a: &a [*a]\n"):
        document = parse(f"---\nname: kept\n{header}---\nBody")
        assert (document.text("name"), document.body) == ("kept", "Body")
        assert document.problems
        assert len(repr(document.meta)) < 100_000
    assert parse("---\na: &x [1]\nb: *x\n---\n").meta == {"a": [1], "b": [1]}


def test_text_without_front_matter_does_not_import_yaml():
    code = "import sys; from agent_core.kit.frontmatter import parse; parse('# Title'); print(*sys.modules)"
    assert "yaml" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()


@quick
@given(st.text("ab :#\"'\\-[é1", max_size=8))
def test_valid_yaml_means_what_yaml_says(value):
    document = parse(f"---\nkey: {value}\n---\nBody")
    assert document.body == "Body"
    if not document.problems:
        assert document.meta == yaml.safe_load(f"key: {value}")


@quick
@given(
    st.dictionaries(st.sampled_from(["name", "a-b"]), st.text("a:#\n -'é\"") | st.lists(st.integers(), max_size=2)),
    st.text("a-\n:", max_size=12).map(str.strip),
)
def test_dump_round_trips(meta, body):
    document = parse(dump(meta, body))
    assert (document.meta, document.body) == (meta, body)


@settings(quick, max_examples=500)
@given(
    st.sampled_from([">", ">-", "|", "|-", ">+", "true", "[a, b-c]", "[a, no]", "[a,]", "[a b, 1]", "[]"]),
    st.lists(st.sampled_from(["  a: b", "  # c ", "   d", " e", "", "  ", "  \tf", "# g"]), max_size=3),
)
def test_blocks_lists_and_flags_mean_what_yaml_says(first, lines):
    header = "\n".join([f"key: {first}", *lines, "next: word\n"])
    if not (document := parse(f"---\n{header}---\nBody")).problems:
        assert document.meta == yaml.load(header, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
