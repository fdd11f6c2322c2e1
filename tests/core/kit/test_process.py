import asyncio
import sys
import tracemalloc

import pytest
from agent_core._base.errors import ToolError
from agent_core.kit.output import Output
from agent_core.kit.process import run, shell_argv, start
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.core.kit.helpers import alive, eventually

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")


async def test_input_streams_and_exit_code(tmp_path):
    live = []
    job = await run(shell_argv("cat; echo $A >&2; exit 3"), input="é", extra_env={"A": "b"}, on_output=live.append)
    assert (job.stdout.text(), job.stderr.text(), job.exit_code, job.timed_out) == ("é", "b\n", 3, False)
    assert sorted(live) == ["b\n", "é"]


async def test_large_input_whether_or_not_it_is_read():
    data = bytes(range(256)) * 8000
    assert (await run(["cat"], input=data, limit=None)).stdout.data == data
    assert (await run(["true"], input=data)).exit_code == 0


@pytest.mark.parametrize("tty", [False, True])
async def test_a_missing_program_is_named(tty):
    with pytest.raises(ToolError, match="no-such-program"):
        await run(["no-such-program"], tty=tty)


async def test_nothing_waits_for_a_person():
    job = await run(shell_argv("cat; $GIT_EDITOR x; echo $PAGER; read answer </dev/tty || echo no terminal"))
    assert job.stdout.text() == "cat\nno terminal\n"


async def test_returns_when_the_shell_exits():
    job = await run(shell_argv("sleep 300 & echo $!"))
    child = int(job.stdout.text())
    assert job.exit_code == 0 and alive(child)
    await job.stop()
    await eventually(lambda: not alive(child))


async def test_timeout_ends_stubborn_descendants():
    job = await run(shell_argv("trap '' TERM; (sleep 300 & echo $!; wait) & wait"), timeout=1.5)
    assert job.timed_out
    await eventually(lambda: not alive(int(job.stdout.text())))


@pytest.mark.parametrize("prefix", ["", "set -m;"] if sys.platform == "linux" else [""])
async def test_cancelling_leaves_no_child(prefix):
    live = []
    task = asyncio.create_task(run(shell_argv(f"{prefix} sleep 300 & echo $!; wait"), on_output=live.append))
    await eventually(lambda: live)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert not alive(int(live[0]))


async def test_huge_output_takes_bounded_memory():
    tracemalloc.start()
    job = await run(shell_argv("printf start; head -c 200000000 /dev/zero; printf end"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    text = job.stdout.text()
    assert text.startswith("start") and text.endswith("end") and len(text) < 30_200
    assert job.stdout.total == 200_000_008 and peak < 20_000_000


def test_the_spill_file_is_capped(tmp_path):
    output = Output(100, lambda: tmp_path)
    output.feed(b"a" * 80)
    assert output.spill_path is None
    output.feed(b"b" * 80)
    assert output.spill_path.read_bytes() == b"a" * 80 + b"b" * 80 and "all of it is in" in output.text()
    output.feed(bytes(32 * 2**20))
    assert output.spill_path.stat().st_size == 32 * 2**20 and "the first 33,554,432 bytes" in output.text()


@settings(derandomize=True, deadline=None)
@given(st.text(), st.integers(1, 9))
def test_incremental_reads_add_up_to_the_whole(text, size):
    data, output, taken = text.encode(), Output(), ""
    for offset in range(0, len(data), size):
        output.feed(data[offset : offset + size])
        taken += output.take()
    assert taken == text


@settings(derandomize=True, deadline=None)
@given(st.lists(st.binary(max_size=30)))
def test_head_and_tail_do_not_depend_on_chunking(chunks):
    output, whole = Output(20), b"".join(chunks)
    for chunk in chunks:
        output.feed(chunk)
    assert output.data == (whole if len(whole) <= 20 else whole[:10] + whole[-10:])


async def test_a_dialogue_on_a_terminal():
    script = "import getpass, time; print('got', getpass.getpass('word: '), flush=True); time.sleep(300)"
    job = await start([sys.executable, "-c", script], tty=True)
    await job.settle(30)
    assert job.stdout.take() == "word: "
    job.write("plum\n")
    await eventually(lambda: b"got plum" in job.stdout.data)
    job.write("\x03")
    assert await job.wait(30) and "KeyboardInterrupt" in job.stdout.take()
