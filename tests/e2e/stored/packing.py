"""Turns a home folder into text files that name no machine, and those back into a home folder.

A database becomes `NAME.sql`, and a git repository's objects become `objects.json`. Paths, URLs and the digests of
paths become placeholders such as `@HOME@`. The digests are worked out here as 2fbd3cc did, and never by today's code.
"""

import hashlib
import json
import os
import socket
import sqlite3
import subprocess
import sys
import zlib
from contextlib import closing
from pathlib import Path

SAMPLES = Path(__file__).parent / "2fbd3cc"
USER = "local"
FOLDERS = {
    "config": ".config/agent",
    "data": ".local/share/agent",
    "cache": ".cache/agent",
    "project": "project",
    "trusted": "trusted",
}
DATABASES = (".db", ".sqlite3")
LEFT_OUT = ("*lock", "*-wal", "*-shm", "*.pyc", "*.log", "checkpoints/v1/*/index", "objects/??/*")


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def placeholders(home, **urls):
    project = str(home / "project")
    values = {
        "HOME": str(home),
        "PREFIX": sys.prefix,
        "TODO_DIGEST": sha256(ascii((USER, project)))[:16],
        "SNAPSHOT_DIGEST": sha256(f"{USER}\0{project}")[:20],
        "INDEX_DIGEST": sha256(f"{USER}:{project}/handbook")[:24],
        "SIGN_IN_DIGEST": sha256(json.dumps(["", USER, f"{urls['TRACKER_URL']}/mcp", None])),
        "HISTORY_DIGEST": f"{zlib.crc32(os.fsencode(project)):08x}",
    }
    return {f"@{name}@": value for name, value in (values | urls).items()}


def replaced(text, pairs):
    for old, new in pairs:
        text = text.replace(old, new)
    return text


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())


def pack(home, values):
    pairs = [(value, name) for name, value in values.items()]
    pairs.append((f"'{socket.gethostname()}-", "'host-"))  # in a worker's id
    for short, folder in FOLDERS.items():
        for path in sorted((home / folder).rglob("*")):
            target = SAMPLES / short / replaced(str(path.relative_to(home / folder)), pairs)
            if path.is_dir() and path.name == "objects":
                write(target.with_suffix(".json"), dump_objects(path))
            elif path.is_dir() or any(map(path.match, LEFT_OUT)):
                continue
            elif path.suffix in DATABASES:
                write(Path(f"{target}.sql"), replaced("\n".join(dump_database(path)) + "\n", pairs))
            else:
                write(target, replaced(path.read_bytes().decode(), pairs))


def unpack(home, values):
    for short, folder in FOLDERS.items():
        for path in filter(Path.is_file, sorted((SAMPLES / short).rglob("*"))):
            target = home / folder / replaced(str(path.relative_to(SAMPLES / short)), values.items())
            text = replaced(path.read_text(encoding="utf-8"), values.items())
            if path.name == "objects.json":
                load_objects(target.with_suffix(""), text)
            elif path.suffix == ".sql":
                load_database(target.with_suffix(""), text)
            else:
                write(target, text)
    for path in (home / FOLDERS["data"]).rglob("*"):
        path.chmod(0o700 if path.is_dir() else 0o600)


def dump_database(path):
    """Unlike `iterdump`, this keeps the version and copies a search index as it is."""
    with closing(sqlite3.connect(path)) as db:
        for pragma in ("user_version", "journal_mode"):
            yield f"PRAGMA {pragma} = {db.execute(f'PRAGMA {pragma}').fetchone()[0]};"
        yield "BEGIN;"
        kinds = {name: kind for _, name, kind, *_ in db.execute("PRAGMA main.table_list")}
        schema = db.execute("SELECT type, name, sql FROM sqlite_master WHERE sql NOT NULL ORDER BY rowid").fetchall()
        for name, sql in ((name, sql) for type, name, sql in schema if type == "table"):
            made_by_sqlite = kinds[name] == "shadow" or name.startswith("sqlite_")
            yield f'DELETE FROM "{name}";' if made_by_sqlite else f"{sql};"
            if kinds[name] != "virtual":
                columns = ", ".join(f'quote("{row[1]}")' for row in db.execute(f'PRAGMA table_info("{name}")'))
                for row in db.execute(f'SELECT {columns} FROM "{name}" NOT INDEXED'):
                    yield f'INSERT INTO "{name}" VALUES ({", ".join("9e999" if v == "Inf" else v for v in row)});'
        yield from (f"{sql};" for type, _, sql in schema if type != "table")
        yield "COMMIT;"


def load_database(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as db:
        db.executescript(f"PRAGMA synchronous = OFF; {script}")


def dump_objects(folder):
    objects = {
        path.parent.name + path.name: zlib.decompress(path.read_bytes()).decode("latin-1")
        for path in sorted(folder.glob("??/*"))
    }
    return json.dumps(objects, indent=1) + "\n"


def load_objects(folder, text):
    for name, content in json.loads(text).items():
        write(folder / name[:2] / name[2:], zlib.compress(content.encode("latin-1")))


def rebuild_git_index(home):
    """The index holds inode numbers and times, so it cannot be carried from one machine to another."""
    (repository,) = (home / FOLDERS["data"]).glob("checkpoints/v1/*")
    subprocess.run(["git", "--git-dir", repository, "read-tree", "HEAD"], check=True)
