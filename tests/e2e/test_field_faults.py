"""Each recurring fault of coding agents has a test, named `test_fault_NN_...` or `test_faults_NN_and_MM_...`."""

import re
from pathlib import Path

KINDS = 55


def test_every_kind_of_fault_has_a_test():
    sources = (path.read_text(encoding="utf-8") for path in Path(__file__).parents[1].rglob("test_*.py"))
    names = [name for source in sources for name in re.findall(r"def test_faults?((?:_\d\d|_and)+)_", source)]
    assert {int(number) for name in names for number in re.findall(r"\d\d", name)} == set(range(1, KINDS + 1))
