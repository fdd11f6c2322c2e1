"""The CSV tools: growth with the number of rows, memory, and `csv_analyze` against a pandas script. Needs pandas."""

import json
import math
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PANDAS = """
import json, sys
import pandas as pd
frame = pd.read_csv(sys.argv[1])
numeric = [
    {"column": name, "non_empty_values": int(column.count()), "min": float(column.min()), "max": float(column.max()),
     "mean": float(column.mean()), "sum": float(column.sum())}
    for name, column in frame.select_dtypes("number").items()
]
missing = {name: int(count) for name, count in frame.isna().sum().items() if count}
print(json.dumps({"rows": len(frame), "columns": frame.shape[1], "column_names": list(frame),
                  "missing_values": sum(missing.values()), "missing_by_column": missing, "numeric_columns": numeric}))
"""
IN_PROCESS = """
import asyncio, sys, time
from agent_core import Agent
async def main():
    async with Agent(plugins=["analysis"]).session() as session:
        await session.call_tool(sys.argv[1], {"csv": "stage,value\\nwon,1"})
        began = time.perf_counter()
        assert not (await session.call_tool(sys.argv[1], {"path": sys.argv[2]})).is_error
        print(time.perf_counter() - began)
asyncio.run(main())
"""


def write_leads(path: Path, rows: int) -> None:
    pick = random.Random(1)
    with path.open("w") as file:
        file.write("id,company,stage,value,source,created\n")
        for number in range(rows):
            stage, source = pick.choice(["Won", "Lost", "New", "Proposal"]), pick.choice(["Web", "Referral", "Fair"])
            value = f"{pick.uniform(100, 90_000):.2f}" if number % 50 else ""
            file.write(f"{number},Company {number},{stage},{value},{source},2026-{number % 12 + 1:02}-15\n")


def timed(folder: str, *command: str) -> tuple[float, str]:
    began = time.perf_counter()
    output = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout
    return time.perf_counter() - began, output


def peak_memory(folder: str, *command: str) -> int:
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for rows in (10_000, 100_000):
            write_leads(Path(folder, f"{rows}.csv"), rows)
        for tool in ("csv_analyze", "lead_pipeline_analyze"):
            small, large = (
                min(float(timed(folder, sys.executable, "-c", IN_PROCESS, tool, name)[1]) for _ in range(5))
                for name in ("10000.csv", "100000.csv")
            )
            growth = f"{small * 1000:.0f} ms -> {large * 1000:.0f} ms, {large / small:.1f}x"
            print(f"{tool}, 10,000 -> 100,000 rows, the call alone: {growth} (target: at most 12x)")

        agent = [str(Path(sys.executable).with_name("agent")), "tool", "run", "csv_analyze"]
        commands = [*agent, "--input", '{"path": "100000.csv"}'], [sys.executable, "-c", PANDAS, "100000.csv"]
        rounds = [[timed(folder, *command) for command in commands] for _ in range(7)]
        (ours, our_output), (theirs, their_output) = map(min, zip(*rounds, strict=True))
        summary, reference = json.loads(our_output), json.loads(their_output)
        assert all(summary[key] == reference[key] for key in reference if key != "numeric_columns")
        for column, expected in zip(summary["numeric_columns"], reference["numeric_columns"], strict=True):
            assert all(math.isclose(column[key], expected[key]) for key in expected if key != "column")
        figures = f"{ours * 1000:.0f} ms, pandas {theirs * 1000:.0f} ms, {ours / theirs:.2f}x"
        print(f"csv_analyze, 100,000 rows, the whole command: {figures} (target: at most 0.8x)")

        write_leads(large := Path(folder, "large.csv"), 1_000_000)
        for tool in ("csv_analyze", "lead_pipeline_analyze"):
            peak = peak_memory(folder, agent[0], "tool", "run", tool, "--input", '{"path": "large.csv"}')
            size = large.stat().st_size
            print(f"{tool}, {size >> 20} MiB: {peak >> 20} MiB of memory, {peak / size:.1f}x (target: at most 6x)")


if __name__ == "__main__":
    main()
