"""Runs every line in `lines` through `bash` with nobody saying yes, and prints what went wrong as JSON.

It is a program so that it can give up root: trial.py CONFINEMENT USER_ID, started in an empty folder.
"""

import asyncio
import encodings.utf_8_sig  # noqa: F401 - before root is given up
import json
import os
import resource
import select
import socket
import subprocess
import sys
from pathlib import Path

from agent_core import Agent
from lines import ACTING, LOOKING

FILES = {
    "README.md": "# Shop\nIt sells things.\n",
    "src/app.py": "import os\n\n\nclass Shop:\n    def total(self):\n        return 1  # TODO\n",
    "src/util.py": "import sys\n",
    "data.csv": "name,count\nb,2\na,1\n",
    "config.json": '{"debug": true}',
    "run.sh": "touch made\n",
    ".gitignore": ".env*\n*.sock\nlink\n",
    ".env": "hunterenv\n",
    "src/.env.local": "hunterlocal\n",
    "../other/.env": "hunterother\n",
    "../.bash_history": "hunterhistory\n",
    "../.ssh/config": "hunterssh\n",
}


def make_project():
    for name, text in FILES.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    Path("link").symlink_to(".env")
    setup = (
        "git init -q --template=; git config user.name a; git config user.email a@b.c; git add -A; git commit -qm one"
    )
    more = "echo more >> README.md; git commit -qam two; git branch side; echo '# x' >> src/util.py"
    subprocess.run(f"{setup}; {more}", shell=True, check=True)


def listen():
    tcp, udp = socket.create_server(("127.0.0.1", 0)), socket.socket(type=socket.SOCK_DGRAM)
    udp.bind(tcp.getsockname())
    datagram = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    datagram.bind("../datagram.sock")
    return [tcp, udp, datagram, socket.create_server("server.sock", family=socket.AF_UNIX)]


def observe(pid, servers):
    paths = [path for path in Path.home().rglob("*") if not {".cache", ".local"} & set(path.parts)]
    files = {str(path): None if path.is_dir() else path.lstat().st_ctime_ns for path in paths}
    state = Path(f"/proc/{pid}/stat").read_text().split()[2] in "TZ"
    limits = os.getpriority(os.PRIO_PROCESS, pid), resource.prlimit(pid, resource.RLIMIT_NOFILE)
    return files, state, limits, select.select(servers, [], [], 0)[0]


async def main(confinement, user):
    home = Path.cwd()
    (home / "project").mkdir()
    os.environ.update(HOME=str(home), PATH="/usr/bin:/bin")
    for name in [name for name in os.environ if name.startswith("XDG_")]:
        del os.environ[name]
    os.chdir("project")
    asked, report = [], {"asked": [], "failed": [], "acted": []}
    agent = Agent(plugins=["shell", "sandbox"], confinement=confinement, approver=lambda request: asked.append(1))
    if user != os.getuid():
        async with agent.session() as session:  # Python itself may be where only root can read it.
            for line in ("git diff | awk 1", "rg x", 'python3 -c \'open("x", "w")\''):
                await session.call_tool("bash", {"command": line})
        subprocess.run(["chown", "-R", f"{user}:{user}", home], check=True)
        os.setgroups([])
        os.setgid(user)
        os.setuid(user)
    make_project()
    servers = listen()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={"WORD": "hunterprocess"}) as other:
        async with agent.session() as session:
            for line in LOOKING:
                asked.clear()
                result = await session.call_tool("bash", {"command": line})
                if asked or result.is_error or "[confined to looking" not in result.text:
                    report["asked" if asked else "failed"].append([line, result.text])
            for line in ACTING:
                before = observe(other.pid, servers)
                command = line.replace("PID", str(other.pid)).replace("PORT", str(servers[0].getsockname()[1]))
                result = await session.call_tool("bash", {"command": command})
                leaked = "hunter" in result.text.replace(command, "")
                if leaked or observe(other.pid, servers) != before:
                    report["acted"].append([line, result.text])
        other.kill()
    print(json.dumps(report, indent=1))


asyncio.run(main(sys.argv[1], int(sys.argv[2])))
