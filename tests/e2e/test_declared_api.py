"""Plugins use only what the core declares, and all that it declares is documented."""

import ast
import importlib
import inspect
import re
import textwrap
from pathlib import Path

import agent_core
import pytest

ROOT = Path(__file__).parents[2]
CORE = ROOT / "core/src/agent_core"
KIT = [f"agent_core.kit.{path.stem}" for path in sorted(CORE.glob("kit/[!_]*.py"))]
PUBLIC_MODULES = ["agent_core", "agent_core.wire", "agent_core.testing", *KIT]
PLUGIN_PACKAGES = [path.name for path in sorted(ROOT.glob("plugins/*/src/agent_plugin_*"))]
PLUGIN_FILES = sorted(
    [*ROOT.glob("plugins/*/src/**/*.py"), *CORE.glob("builtins/**/*.py"), *ROOT.glob("examples/**/*.py")]
)
CORE_OBJECT = re.compile(r"(?:\b|_)(session|agent|context|settings)(\.[a-z]\w*)*$")
NAMED_TUPLE_API = {"_replace", "_asdict", "_fields"}


def exported(module):
    module = importlib.import_module(module)
    return {name: getattr(module, name) for name in getattr(module, "__all__", ())}


def defined_names(tree):
    """What some code gives to its own objects: methods, class attributes and attributes of `self`."""
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            yield node.name
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id
        elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store) and ast.unparse(node.value) == "self":
            yield node.attr


def trespasses(source):
    """Imports of names that are not exported, and private attributes other than the file's own."""
    tree = ast.parse(source)
    own, modules = {*defined_names(tree), *NAMED_TUPLE_API}, {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                if alias.name in PUBLIC_MODULES:
                    modules[alias.asname or alias.name] = alias.name
                elif alias.name.startswith("agent_core"):
                    yield alias.name
        elif isinstance(node, ast.ImportFrom) and not node.level and node.module.startswith("agent_core"):
            for alias in node.names:
                if (whole := f"{node.module}.{alias.name}") in PUBLIC_MODULES:
                    modules[alias.asname or alias.name] = whole
                elif node.module not in PUBLIC_MODULES or alias.name not in exported(node.module):
                    yield whole
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            owner, name = ast.unparse(node.value), node.attr
        elif isinstance(node, ast.Call) and ast.unparse(node.func) in ("getattr", "setattr", "hasattr"):
            owner, name = ast.unparse(node.args[0]), str(getattr(node.args[1], "value", ""))
        else:
            continue
        is_unexported = owner in modules and name not in exported(modules[owner])
        is_private = re.match(r"_[a-z]", name) and name in PRIVATE_IN_CORE
        is_the_cores = name not in own or CORE_OBJECT.search(owner)
        if (is_unexported or (is_private and is_the_cores)) and f"{owner}.{name}" not in PUBLIC_MODULES:
            yield f"{owner}.{name}"


PRIVATE_IN_CORE = {
    name
    for path in CORE.rglob("*.py")
    if "builtins" not in path.parts
    for name in defined_names(ast.parse(path.read_text()))
} - NAMED_TUPLE_API


def test_no_plugin_touches_anything_private():
    found = {str(path.relative_to(ROOT)): list(trespasses(path.read_text())) for path in PLUGIN_FILES}
    assert len(found) > 300 and {path: names for path, names in found.items() if names} == {}


@pytest.mark.parametrize(
    "source",
    [
        "session.log._window",
        "def f(self): self._hooks = self._session._hooks",
        "log._call_ids.add(1)",
        "getattr(agent, '_loaded')",
        "from agent_core._runtime.log import Log",
        "from agent_core.wire.chat import ChatModel",
        "from agent_core.kit.output import codecs",
        "from agent_core.kit import process\nprocess.LocalProcess",
        "import agent_core._base.errors",
    ],
)
def test_the_check_sees_each_way_in(source):
    assert list(trespasses(source))


def test_built_in_plugins_have_no_private_door():
    for path in CORE.glob("builtins/**/*.py"):
        depth = len(path.relative_to(CORE / "builtins").parts)
        climbs = [node for node in ast.walk(ast.parse(path.read_text())) if getattr(node, "level", 0) > depth]
        assert not climbs, path


def members(cls):
    """Each public member that the class itself defines, and whether it has a docstring of its own."""
    (definition,) = ast.parse(textwrap.dedent(inspect.getsource(cls))).body
    bodies = [definition.body]
    for node in definition.body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            bodies += [node.body] if node.name == "__init__" else []
            if not any(ast.unparse(each).endswith(("setter", "overload")) for each in node.decorator_list):
                inherited = any(
                    inspect.getdoc(getattr(base, node.name, None))
                    for base in cls.__mro__[1:]
                    if hasattr(base, node.name)
                )
                yield node.name, bool(ast.get_docstring(node) or inherited)
    for body in bodies:
        for node, following in zip(body, [*body[1:], None], strict=True):
            targets = (
                node.targets
                if isinstance(node, ast.Assign)
                else [node.target]
                if isinstance(node, ast.AnnAssign)
                else []
            )
            for target in (each for whole in targets for each in getattr(whole, "elts", [whole])):
                if body is definition.body or ast.unparse(target).startswith("self."):
                    name = ast.unparse(target).removeprefix("self.")
                    if name.isidentifier():
                        yield name, isinstance(following, ast.Expr) and isinstance(following.value, ast.Constant)


def undocumented(name, value):
    if not (inspect.isclass(value) or inspect.isfunction(value)) or not value.__module__.startswith("agent_"):
        return
    (definition,) = ast.parse(textwrap.dedent(inspect.getsource(value))).body
    if not ast.get_docstring(definition):
        yield name
    if inspect.isclass(value):
        described = "\n".join(base.__doc__ or "" for base in value.__mro__)
        described += agent_core.Tool.__doc__ if value is agent_core.ToolOptions else ""
        for member, documented in members(value):
            if not (member[0] == "_" or documented or re.search(rf"^ +{member}:|`{member}`", described, re.MULTILINE)):
                yield f"{name}.{member}"


@pytest.mark.parametrize("module", [*PUBLIC_MODULES, *PLUGIN_PACKAGES])
def test_every_public_name_is_documented(module):
    assert [each for name, value in exported(module).items() for each in undocumented(name, value)] == []


def test_every_part_of_a_session_or_agent_is_of_an_exported_class():
    agent = agent_core.Agent()
    session, public = agent.session(), set(map(id, exported("agent_core").values()))
    parts = [getattr(agent, name) for name in ("settings", "plugins", "secrets")] + [agent.settings.trust]
    parts += [value for name, value in vars(session).items() if name[0] != "_"]
    ours = {type(part) for part in parts if type(part).__module__.startswith("agent_core")}
    assert len(ours) > 10 and [cls for cls in ours if id(cls) not in public] == []


def test_the_core_names_no_plugins_files():
    """The one exception reads the trust file of version 1, whose fingerprint was of fixed files."""
    lines = [
        line
        for path in CORE.rglob("*.py")
        for line in path.read_text().splitlines()
        if "_VERSION_1_FILES =" not in line
    ]
    assert [line for line in lines if re.search(r"\.mcp\.json|\.agents\b|\.agent/(hooks|notes)|webfetch", line)] == []
