"""A plugin-first AI agent, and a framework for building agents. `_api.py` lists the public names."""

TYPE_CHECKING = False  # spares `agent --version` the import of typing
if TYPE_CHECKING:
    from ._api import *  # noqa: F403
else:

    def __getattr__(name):
        from importlib import import_module

        if name.startswith("_") and name != "__all__":
            raise AttributeError(name)
        api = import_module("._api", __name__)
        globals().update({public: getattr(api, public) for public in api.__all__}, __all__=api.__all__)
        if name not in globals():
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals()[name]


def main() -> None:
    """The `agent` command."""
    import gc
    import sys

    if sys.argv[1:] == ["--version"]:
        from ._base.version import describe_version

        print(describe_version())
        return
    gc.disable()  # imports make many objects and no garbage
    try:
        from .cli.main import run
        from .kit._aiohttp import defer_root_certificates

        defer_root_certificates()
        code = run(sys.argv[1:])
    except KeyboardInterrupt:
        code = 130
    gc.freeze()  # nor is there any point in collecting on the way out
    sys.exit(code)
