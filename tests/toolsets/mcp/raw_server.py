"""An MCP server written without the SDK, so that it can misbehave.

`raw_server.py PID_FILE [crash|mute|stubborn|banner|circular]` lists its processes in the file.
"""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

pids, mode = Path(sys.argv[1]), sys.argv[2] if len(sys.argv) > 2 else ""
SLEEP = [sys.executable, "-S", "-c", "import time; time.sleep(100)"]


def listed(name, read_only=True, **properties):
    schema = {"type": "object", "properties": properties}
    return {"name": name, "inputSchema": schema, "annotations": {"readOnlyHint": read_only}}


PAGES = [
    [listed("reply", result={"type": "object"}), listed("environment"), listed("pid")],
    [listed("hang"), listed("die", read_only=False), listed("my.name"), listed("my_name")],
    [listed("malformed", thing={"type": "object", "properties": 3}), listed("x" * 80)],
]


def call(name, arguments):
    if name == "die":
        sys.exit("out of cheese")
    if name == "hang":
        pids.with_suffix(".hanging").touch()
        return None
    if name == "reply":
        return arguments["result"]
    text = {"environment": json.dumps(dict(os.environ)), "pid": str(os.getpid())}.get(name, name)
    return {"content": [{"type": "text", "text": text}]}


def answer(method, params):
    if method == "initialize":
        info = {"name": "raw", "version": "1"}
        return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}
    if method == "tools/list":
        page = int(params.get("cursor") or 0)
        more = {"nextCursor": str(page + 1)} if page + 1 < len(PAGES) else {}
        return {"tools": PAGES[page]} | (
            more or {"nextCursor": "2"} if mode == "circular" else more
        )
    return call(params["name"], params.get("arguments"))


if mode == "stubborn":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # its children inherit this
sessions = [False, True] if sys.platform == "linux" else [False]
children = [subprocess.Popen(SLEEP, start_new_session=new).pid for new in sessions]
with pids.open("a") as file:
    print(os.getpid(), os.getppid(), *children, file=file)
print("chatter " * 20_000, file=sys.stderr, flush=True)
if mode == "banner":
    print("Welcome!", flush=True)
if mode == "crash":
    sys.exit(f"the key {os.environ.get('SERVICE_KEY')} is wrong")
for line in sys.stdin:
    request = json.loads(line)
    if "id" not in request or mode == "mute":
        continue
    if request["method"] not in ("initialize", "tools/list", "tools/call"):
        body = {"error": {"code": -32601, "message": "Method not found"}}
    elif (result := answer(request["method"], request.get("params") or {})) is None:
        continue
    else:
        body = {"result": result}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | body), flush=True)
if mode == "stubborn":
    time.sleep(100)
