"""What two type checkers say of a user's program, and of the examples."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from agent_core.testing import require_program

ROOT = Path(__file__).parents[2]
PLANTED = ROOT / "tests/typing/planted.py"
FILES = [PLANTED, *sorted(ROOT.glob("examples/*.py")), *sorted(ROOT.glob("examples/plugins/*.py"))]


def output_of(*arguments):
    return subprocess.run([sys.executable, "-m", *arguments], cwd=ROOT, capture_output=True, text=True).stdout


def mypy():
    report = output_of("mypy", "--follow-imports=silent", *FILES)
    return [(ROOT / path, int(line), text) for path, line, text in re.findall(r"(?m)^(.+?):(\d+): error: (.*)", report)]


def pyright():
    require_program("node")
    report = output_of("pyright", "--outputjson", "--pythonpath", sys.executable, *FILES)
    found = json.loads(report)["generalDiagnostics"]
    return [(Path(each["file"]), each["range"]["start"]["line"] + 1, each["message"]) for each in found]


@pytest.mark.timeout(600)
@pytest.mark.parametrize("checker", [mypy, pyright])
def test_each_planted_mistake_is_reported_and_nothing_else(checker):
    pytest.importorskip(checker.__name__)
    lines = PLANTED.read_text().splitlines()
    planted = {(PLANTED, number) for number, line in enumerate(lines, 1) if line.endswith("# mistake")}
    reported = checker()
    assert [each for each in reported if each[:2] not in planted] == []
    assert len(planted) > 20 and {each[:2] for each in reported} == planted
