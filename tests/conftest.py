import contextlib
import signal
import sys

import pytest


def pytest_configure():
    """Started with `&` or nohup, we would pass on ignored signals to the programs that the tests interrupt."""
    for name, handler in (("SIGINT", signal.default_int_handler), ("SIGHUP", signal.SIG_DFL)):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) is signal.SIG_IGN:
            signal.signal(getattr(signal, name), handler)


@pytest.fixture(autouse=True)
def workspace(agent_workspace):
    """Every test runs in an empty project, with an empty home folder."""
    return agent_workspace


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("alone"):
            item.add_marker(pytest.mark.xdist_group("alone"))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_protocol(item):
    with _turn(item):
        return (yield)


@contextlib.contextmanager
def _turn(item):
    """Parallel workers share a lock, which a test marked `alone` takes for itself."""
    if sys.platform == "win32" or not hasattr(item.config, "workerinput"):
        yield
        return
    import fcntl

    folder = item.config._tmp_path_factory.getbasetemp().parent
    with open(folder / "queue.lock", "w") as queue, open(folder / "machine.lock", "w") as machine:
        fcntl.flock(queue, fcntl.LOCK_EX)  # so that a stream of short tests cannot starve the one that waits
        fcntl.flock(machine, fcntl.LOCK_EX if item.get_closest_marker("alone") else fcntl.LOCK_SH)
        fcntl.flock(queue, fcntl.LOCK_UN)
        yield
