"""Runs every benchmark in this folder, one after another. Leave the machine idle meanwhile."""

import subprocess
import sys
from pathlib import Path

failed = []
for script in sorted(Path(__file__).parent.glob("*.py")):
    if script.name != Path(__file__).name:
        print(f"\n## {script.stem}", flush=True)
        if subprocess.run([sys.executable, script]).returncode:
            failed.append(script.stem)
sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
