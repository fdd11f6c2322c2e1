import runpy
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[3] / "examples/planner_quickstart.py"


@pytest.mark.parametrize("has_config", [True, False])
def test_the_quickstart_passes(capsys, monkeypatch, has_config):
    if has_config:
        Path("config.yaml").write_text("port: 80")
    monkeypatch.setattr("sys.argv", [str(EXAMPLE)])
    with pytest.raises(SystemExit) as exit:
        runpy.run_path(str(EXAMPLE), run_name="__main__")
    assert capsys.readouterr().out == "Final state: done\nResult: {'summary': 'config loaded'}\n"
    assert not exit.value.code
