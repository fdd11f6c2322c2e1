import pytest

from tests.core.repl.helpers import Terminal


@pytest.fixture
def start(agent_cli):
    """Starts the command at a terminal. Unless told otherwise, it is trusted and the prompt is awaited."""
    started = []

    def start(*args, trusted=True, wait=True, env=None, **size):
        environment = agent_cli.environment({"TERM": "xterm-256color", **(env or {})})
        for name in {"NO_COLOR", "TMUX", "TERM_PROGRAM", "VTE_VERSION", "VISUAL"} - set(env or ()):
            environment.pop(name, None)
        started.append(terminal := Terminal([*agent_cli.argv, *["--trust"] * trusted, *args], environment, **size))
        if trusted and wait:
            terminal.expect("project ·")
        return terminal

    yield start
    for terminal in started:
        terminal.close()
