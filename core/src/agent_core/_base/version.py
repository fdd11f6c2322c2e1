"""The version. A wheel also records its commit and build time, in `_build.py`."""

__version__ = "0.1.0"


def describe_version() -> str:
    """The line that `agent --version` prints: the version, commit and build time."""
    try:
        from .._build import BUILT, COMMIT  # type: ignore[import-not-found,unused-ignore]
    except ImportError:
        return f"agent {__version__} (commit unknown, built unknown: running from source)"
    return f"agent {__version__} (commit {COMMIT}, built {BUILT})"
