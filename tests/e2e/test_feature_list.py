import re

from tests.e2e.helpers import ROOT


def test_every_test_that_the_feature_list_names_exists():
    page = (ROOT / "docs/features.md").read_text(encoding="utf-8")
    named = re.findall(r"\[(\w+)\]\(\.\./(tests/[\w/]+\.py)\)", page)
    rows = re.findall(r"^\| (?!Feature \|).*", page, re.MULTILINE)
    assert len(named) == len(rows) > 100
    sources = {path: (ROOT / path).read_text(encoding="utf-8") for _, path in named}
    assert [(path, name) for name, path in named if f"def test_{name}(" not in sources[path]] == []
