"""500 simultaneous double approvals, then double turns, on two processes of the support service that get killed.

It starts a PostgreSQL server of its own. Give another number of chats as the argument.
"""

import asyncio
import os
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.plugins.durable.helpers import Postgres
from tests.plugins.postgres.trial import trial

if __name__ == "__main__":
    chats, started = int(sys.argv[1]) if sys.argv[1:] else 500, time.monotonic()
    with tempfile.TemporaryDirectory() as home, Postgres() as server:
        os.environ |= {"XDG_CONFIG_HOME": home, "XDG_DATA_HOME": home, "XDG_CACHE_HOME": home}
        counts = asyncio.run(trial(server.url, chats, kills=3))
    print(f"{chats} chats in {time.monotonic() - started:.0f} s")
    for name, count in sorted(counts.items()):
        print(f"{count:6} {name}")
    sys.exit(any(count for name, count in counts.items() if name.startswith("wrong")))
