"""Expansion never fails, never scans what it inserted, and loses no word. The input is `template NUL arguments`."""

from agent_plugin_prompt_templates.expansion import expand, split_arguments

SEEDS = [
    b"Review $1, ${2:-style} and ${@:2:3} for \\$5 or $5.00\0a.py \"two words\" it's 'x y'",
    b'$ARGUMENTS ${@:-none} ${1:x} ${HOME}\0a\\ b \\" "" $1',
]


def check(data):
    template, _, line = data.decode(errors="replace").partition("\0")
    words = split_arguments(line)
    expanded = expand(template, line)
    assert len(expanded) <= (len(template) + 2) * (len(line) + 1)
    if "$" not in template:
        assert expanded == (f"{template}\n\n{line.strip()}" if line.strip() else template)
    assert expand(template.replace("$", "\\$"), "") == template
    assert expand("<$@>", line) == f"<{' '.join(words)}>"
    assert expand("$2|${1}", line) == f"{''.join(words[1:2])}|{''.join(words[:1])}"
    assert [*filter(str.isalnum, "".join(words))] == [*filter(str.isalnum, line)]
    if not set(line) & set("\"'\\"):
        assert words == line.split()
    if "\\" not in line:
        assert split_arguments(" ".join('"' + word.replace('"', '\\"') + '"' for word in words)) == words
