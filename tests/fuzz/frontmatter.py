"""Parsing never fails, ignores BOM and CRLF, agrees with YAML, and reads back what `dump` wrote."""

import re

import yaml
from agent_core.kit.frontmatter import dump, parse

SEEDS = [
    b'---\nname: a\ndescription: "Does b"\nallowed-tools: [read, grep]\nhidden: true\n---\nBody\n',
    b"---\ndescription: >\n  two\n  lines\nnotes: |-\n  kept\n---\n",
    b"---\nhint: [env] | up\ntools:\n  - bash(git *)\nx: &a {b: 1}\ny: *a\nz: !!set {c}\n# note\n...\n# Title",
]


def check(data):
    text = data.decode(errors="replace").replace("\r", "").lstrip("\ufeff")
    document = parse(text)
    for key in document.meta:
        assert isinstance(document.text(key), str) and isinstance(document.flag(key), bool)
        assert all(isinstance(item, str) for item in document.items(key))
    assert "\n" not in document.summary() and document.body in text
    windows = parse("\ufeff" + text.replace("\n", "\r\n"))
    assert (list(windows.meta), windows.body) == (list(document.meta), document.body)
    header = re.match(r"---\n(.*?\n)(---|\.\.\.)[ \t]*$", text, re.DOTALL | re.MULTILINE)
    if header and document.meta and not document.problems:
        try:
            read = yaml.load(header[1], yaml.CSafeLoader)
        except yaml.YAMLError:
            read = None
        if isinstance(read, dict):
            for key, value in read.items():
                assert not (isinstance(key, str) and isinstance(value, str)) or document.meta[key] == value, key
    again = parse(dump({"description": text}, "Body"))
    assert (again.meta, again.body) == ({"description": text}, "Body")
