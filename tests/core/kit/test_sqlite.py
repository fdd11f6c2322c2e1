import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from agent_core._base.errors import StoreError
from agent_core.kit.sqlite import open_database

FIRST = "CREATE TABLE t(x UNIQUE); INSERT INTO t VALUES ('a;b') -- seeded"


@pytest.fixture
def db(tmp_path):
    with closing(open_database(tmp_path / "new" / "x.db", [FIRST])) as db:
        yield db


def test_a_new_database_is_private_and_uses_wal(db, tmp_path):
    assert db.rows("PRAGMA journal_mode") == [("wal",)]
    assert {path.stat().st_mode & 0o077 for path in [tmp_path / "new", *(tmp_path / "new").iterdir()]} == {0}


def test_migrations_run_once_and_a_failed_one_changes_nothing(db):
    with pytest.raises(sqlite3.OperationalError):
        open_database(db.path, [FIRST, "DELETE FROM t; nonsense"])
    open_database(db.path, [FIRST, lambda new: new.execute("INSERT INTO t VALUES (2)")]).close()
    assert db.rows("SELECT x FROM t ORDER BY rowid") == [("a;b",), (2,)]
    with pytest.raises(StoreError, match="newer version"):
        open_database(db.path, [FIRST])


def test_a_transaction_is_all_or_nothing(db):
    with pytest.raises(sqlite3.IntegrityError), db.transaction():
        with db.transaction():
            db.execute("INSERT INTO t VALUES (1)")
        db.execute("INSERT INTO t VALUES (1)")
    assert db.rows("SELECT count(*) FROM t") == [(1,)]


def test_a_full_disk_is_named_and_the_data_stays(db):
    db.execute("PRAGMA max_page_count = 5")
    with pytest.raises(StoreError, match="disk is full"), db.transaction():
        db.execute("INSERT INTO t VALUES (zeroblob(1000000))")
    assert db.rows("SELECT x FROM t") == [("a;b",)]


def test_damaged_files_and_bad_folders_are_named(tmp_path):
    path = tmp_path / "x.db"
    path.write_text("not a database " * 100)
    with pytest.raises(StoreError, match="damaged"):
        open_database(path, [FIRST])
    assert path.read_text().startswith("not a database")
    with pytest.raises(StoreError, match="Cannot create"):
        open_database(path / "below.db", [FIRST])


def test_threads_share_a_connection(db):
    def add(number):
        with db.transaction():
            db.execute("INSERT INTO t VALUES (?)", (number,))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(100)))
    assert db.rows("SELECT count(*) FROM t") == [(101,)]


def test_many_processes_create_it_at_once(tmp_path):
    code = (
        "import sys; from agent_core.kit.sqlite import open_database; print(flush=True); sys.stdin.read()\n"
        f"for n in range(10): open_database(f'{{n}}.db', [{FIRST!r}]).rows('INSERT INTO t VALUES (NULL)')"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    children = [subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path, **pipes) for _ in range(5)]
    for child in children:
        child.stdout.readline()
        child.stdout.close()
    for child in children:
        child.stdin.close()
    assert [child.wait() for child in children] == [0] * 5
    for path in tmp_path.glob("*.db"):
        with closing(open_database(path, [FIRST])) as db:
            assert db.rows("SELECT count(*) FROM t") == [(6,)]
