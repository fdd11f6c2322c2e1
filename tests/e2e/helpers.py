import re
import shlex
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
MCP_SERVER = shlex.join([sys.executable, str(ROOT / "tests/plugins/mcp/plain_server.py")])
KEY = "sk-test-0123456789abcdefghij"


def offered(request):
    return {tool["function"]["name"] for tool in request.body.get("tools", ())}


def snippets(request):
    return len(set(re.findall(r"Authentication rule \d", str(request.body))))


def last_text(request):
    return request.body["messages"][-1]["content"]
