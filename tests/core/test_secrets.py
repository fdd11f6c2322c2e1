"""Secrets are known by value and by shape, and ordinary text is left alone."""

import base64
import json
import random
from dataclasses import dataclass
from pathlib import Path

import pydantic
import pytest
from agent_core import MASK, Agent, tool
from agent_core.testing import ScriptedProvider

CHANCE = random.Random(7)
RANDOM = "".join(CHANCE.choices("abcdefghijkmnpqrstuvwABCDEFGH0123456789", k=90))
KEY_LINES = base64.encodebytes(CHANCE.randbytes(57 * 5 + 14)).decode().split()
PEM = "\n".join(["-----BEGIN RSA PRIVATE KEY-----", *KEY_LINES, "-----END RSA PRIVATE KEY-----", ""])


async def result_of(name, arguments, **options):
    agent = Agent(ScriptedProvider(), plugins=["builtin_tools", "shell"], mode="auto", **options)
    async with agent.session() as session:
        return await session.call_tool(name, arguments)


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("token: ghp_{}", 36),
        ("github_pat_{}", 82),
        ("key = 'sk-ant-api03-{}'", 80),
        ("sk_live_{}", 24),
        ("xoxb-123456-{}", 24),
        ("AIza{}", 35),
        ("url = https://oauth2:{}@gitlab.com/a/b.git", 12),
        ("url = https://{}@github.com/a/b.git", 40),
        ("postgres://app:p@s&{}@db/shop", 9),
        ("certs/a.pem:3:{}", 64),
        ("redis://:{}@cache:6379", 9),
        ("host=db user=app password=7{} dbname=shop", 8),
        ("Authorization: Bearer {}", 40),
        ("a/.env:3:API_TOKEN={}", 20),
    ],
)
def test_a_secret_is_known_by_its_shape(text, size):
    masked = Agent().secrets.mask(text.format(RANDOM[:size]))
    assert MASK in masked and RANDOM[2:8] not in masked


@pytest.mark.parametrize(
    "text",
    [
        "postgres://user:password@localhost/db postgres://app:${DB_PASSWORD}@db amqp://guest:guest@mq",
        'f"https://{user}:{token}@{host}" "mysql://%s:%s@db" http://localhost:8000/@me ssh://git@host:22/a',
        "curl http://a:b;reboot;@host",
        "connect(user=user, password=password2) API_KEY = os.environ['API_KEY']",
        "AKIAIOSFODNN7EXAMPLE ghp_" + "x" * 36 + " API_TOKEN=test-token-12345 task-" + "a1" * 20,
        'if line == "-----BEGIN PRIVATE KEY-----":\n    inside = True\nelif line == "-----END PRIVATE KEY-----":',
        PEM.replace("RSA PRIVATE KEY", "CERTIFICATE"),
    ],
)
def test_code_and_stand_ins_stay_readable(text):
    assert Agent().secrets.mask(text) == text


@pytest.mark.parametrize("shown", [PEM, json.dumps({"k": PEM}), PEM[: PEM.index(KEY_LINES[3])], PEM[32:]])
def test_a_private_key_is_masked_whole_or_cut(shown):
    masked = Agent().secrets.mask(shown)
    assert not any(line in masked for line in KEY_LINES) and masked.count("\n") == shown.count("\n")


async def test_a_page_from_the_middle_of_a_key_is_masked():
    Path("certs").mkdir()
    Path("certs/server.pem").write_text(PEM)
    text = (await result_of("read", {"path": "certs/server.pem", "offset": 3, "limit": 2})).text
    assert text.count(MASK) == 2


async def test_the_environments_credentials_are_masked(monkeypatch):
    hidden = {"STRIPE_KEY": RANDOM[:20], "SECRET_KEY_BASE": RANDOM[20:60], "GH_PAT": RANDOM[60:], "DB_PASS": "swordy"}
    hidden |= {"DB_PASSWORD": "correcthorses"}
    plain = {"SSH_KEY_PATH": "/a/b/id_2024", "TOKENIZERS_PARALLELISM": "false", "PGPASSWORD": "postgres"}
    for name, value in (hidden | plain | {"DATABASE_URL": "postgres://app:s3cr3t@db/shop"}).items():
        monkeypatch.setenv(name, value)
    text = (await result_of("bash", {"command": "env; echo a swordy word"})).text
    assert not any(f"={value}" in text for value in hidden.values()) and "s3cr3t" not in text
    assert "a swordy word" in text and Agent().secrets.mask(str(plain)) == str(plain)


async def test_the_values_in_secrets_files_are_masked_wherever_they_turn_up():
    Path("apps/web").mkdir(parents=True)
    Path("apps/web/.env").write_text(f'export API_TOKEN="{RANDOM[:11]}" # ours\r\nPORT=3000\nAPP=shop-front-end\n')
    Path("secrets.yaml").write_text(f"stripe: {RANDOM[20:44]}\n")
    Path("log.txt").write_text(f"{RANDOM[:11]} {RANDOM[20:44]} 3000 shop-front-end")
    assert f"{MASK} {MASK} 3000 shop-front-end" in (await result_of("bash", {"command": "cat log.txt"})).text


@pytest.mark.parametrize("name", ["secrets.yaml", "terraform.tfstate", ".streamlit/secrets.toml"])
async def test_reading_a_secrets_file_asks(name):
    assert "secrets file" in (await result_of("read", {"path": name})).text


async def test_typed_results_and_exceptions_are_masked():
    dsn = "postgres://app:Tr0ub4dor@db/shop"

    class Inner(pydantic.BaseModel, frozen=True):
        dsn: str

    @dataclass(frozen=True)
    class Outer:
        inner: tuple

    def fail() -> str:
        raise OSError(f"cannot reach {dsn}")

    original = Outer((Inner(dsn=dsn),))
    tools = [tool(lambda: original, name="give"), fail]
    given, failed = [await result_of(name, {}, tools=tools) for name in ("give", "fail")]
    assert given.data == Outer((Inner(dsn=f"postgres://app:{MASK}@db/shop"),)) and original.inner[0].dsn == dsn
    assert "Tr0ub4dor" not in given.text + failed.text
