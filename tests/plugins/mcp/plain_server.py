"""An MCP server without the SDK, so that it starts at once and can misbehave. Its arguments choose how."""

import json
import os
import subprocess
import sys
import time

options = dict(word.partition("=")[::2] for word in sys.argv[1:])
names = json.loads(options.get("tools", '["echo", "env", "crash", "hang", "grow", "big", "fail"]'))
names += [f"tool_{number}" for number in range(int(options.get("count", 0)))]


def note(file, text):
    with open(file, "a") as log:
        print(text, file=log)


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def listed(name):
    return {
        "name": name,
        "description": f"The tool {name}. " + "It does a job. " * int(options.get("wordy", 0)),
        "inputSchema": {"type": "object", "properties": {"text": {"type": options.get("type", "string")}}},
        "annotations": {"readOnlyHint": True},
    }


def call(name, arguments):
    note("calls.log", name)
    if name == "crash":
        sys.exit("out of cheese")
    if name == "hang":
        return None
    if name == "grow":
        names.append("grown")
        send(method="notifications/tools/list_changed")
    if name == "big":
        print("noise " * 100_000, file=sys.stderr, flush=True)
        return {"content": [{"type": "text", "text": "ü" * 200_000 + "end"}]}
    text = json.dumps(dict(os.environ) if name == "env" else [name, arguments])
    return {"content": [{"type": "text", "text": text}], "isError": name == "fail"}


note("pids.log", os.getpid())
if "child" in options:  # it inherits the pipes and outlives its parent
    note("pids.log", subprocess.Popen(["sleep", "300"]).pid)
if "banner" in options:
    print('Server 1.0 starting…\n{"level": "info"}\n\nready> ', end="", flush=True)
if "dead" in options:
    sys.exit("no licence")
if "mute" in options:
    time.sleep(300)
for line in sys.stdin:
    request = json.loads(line)
    method, params = request.get("method"), request.get("params") or {}
    if "id" not in request:
        continue
    if method == "initialize":
        result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {"listChanged": True}}}
        result |= {"serverInfo": {"name": "plain", "version": "1"}, "instructions": options.get("says", "")}
    elif method == "tools/list":
        start = int(params.get("cursor") or 0)
        result = {"tools": [listed(name) for name in names[start : start + 25]]}
        result |= {"nextCursor": str(start + 25)} if start + 25 < len(names) else {}
    elif method == "tools/call":
        result = call(params["name"], params.get("arguments"))
    else:
        send(id=request["id"], error={"code": -32601, "message": "No such method"})
        continue
    if result:
        send(id=request["id"], result=result)
