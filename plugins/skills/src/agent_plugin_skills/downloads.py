"""Archives of skills, from a URL or a file, and the cache of those that serve as roots."""

from __future__ import annotations

import hashlib
import io
import os
import shutil
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

from agent_core import Agent, AgentError, Effect, Session, cache_dir, in_thread
from agent_core.kit.files import private_dir

from . import SKILLS_CACHE_DIR
from .archives import MAX_DOWNLOAD_BYTES, unpack
from .catalog import slug

DOWNLOAD_SECONDS = 60
MAX_REDIRECTS = 10


def source_name(source: str) -> str:
    """The last part of a URL or path, without extensions."""
    return slug(urlsplit(source).path.rstrip("/\\").replace("\\", "/").rpartition("/")[2].partition(".")[0]) or "skills"


def shown(source: str) -> str:
    """Without the password or query, which may be a secret."""
    parts = urlsplit(source)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}" if parts.netloc else source


async def fetch_archive(session: Session, source: str, target: Path, *, gated: bool = False) -> None:
    """Unpack `source` into `target`. With `gated`, each host on the way passes the gate."""
    if source.startswith(("http://", "https://")):
        await in_thread(unpack, io.BytesIO(await _download(session, source, gated)), target, shown(source))
    else:
        with session.resolve(source).open("rb") as file:
            await in_thread(unpack, file, target, source)


async def _download(session: Session, url: str, gated: bool) -> bytes:
    import aiohttp
    from agent_core.kit.http import Http, read_limited

    name, timeout = shown(url), aiohttp.ClientTimeout(total=DOWNLOAD_SECONDS, sock_connect=10)
    try:
        for _ in range(MAX_REDIRECTS):
            if gated:
                await session.authorize(Effect("host", urlsplit(url).hostname or ""))
            async with session.shared(Http).request("GET", url, timeout=timeout) as reply:
                if 300 <= reply.status < 400 and "Location" in reply.headers:
                    url = str(reply.url.join(type(reply.url)(reply.headers["Location"])))
                    continue
                if reply.status != 200:
                    raise AgentError(f"Cannot download {name}: the server answered {reply.status}.")
                if len(data := await read_limited(reply, MAX_DOWNLOAD_BYTES + 1)) > MAX_DOWNLOAD_BYTES:
                    raise AgentError(f"{name} is larger than the limit of {MAX_DOWNLOAD_BYTES >> 20} MiB.")
                return data
    except (aiohttp.ClientError, OSError, ValueError) as error:
        raise AgentError(f"Cannot download {name}: {str(error) or 'it timed out'}.") from None
    raise AgentError(f"Cannot download {name}: too many redirects.")


def _failed_sources(agent: Agent) -> set[str]:
    """Not tried again, or a dead server would hold up every prompt."""
    return set()


async def cached_root(session: Session, source: str, *, refresh: bool = False) -> Path | None:
    """The unpacked archive. If it cannot be had, a warning says why, and an earlier copy stays in use."""
    setting, failed = session.settings[SKILLS_CACHE_DIR], session.shared(_failed_sources)
    cache = session.resolve(setting) if setting else cache_dir() / "skills"
    identity = source if "://" in source else f"{(file := session.resolve(source))} {file.stat().st_mtime_ns}"
    name = source_name(source)
    root = cache / f"{name}-{hashlib.sha256(os.fsencode(identity)).hexdigest()[:16]}"
    if (refresh or not root.is_dir()) and source not in failed:
        try:
            with tempfile.TemporaryDirectory(dir=private_dir(cache)) as scratch:
                # One level down, so that an archive with SKILL.md at its top is named after the archive.
                await fetch_archive(session, source, Path(scratch, "new", name))
                if refresh and root.is_dir():
                    shutil.move(root, Path(scratch, "old"))
                Path(scratch, "new").rename(root)
        except (AgentError, OSError) as error:
            if refresh or not root.is_dir():  # else another process got there first
                failed.add(source)
                session.warn(f"The skill root {shown(source)} was not fetched. {error}")
    return root if root.is_dir() else None
