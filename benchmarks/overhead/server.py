"""A Chat Completions server that costs next to nothing. It prints its port, and stops with stdin.

A model named `STEPS-MILLISECONDS` calls `add` that many times and then answers, after that wait.
Asked for a program, it writes one that does all of that.
"""

import asyncio
import json
import re
import sys

from aiohttp import web

_MODEL = re.compile(rb'"model":\s*"(\d+)-(\d+)"')


async def complete(request: web.Request) -> web.Response:
    body = await request.read()
    steps, wait = map(int, _MODEL.search(body).groups())
    done = body.count(b'"tool_call_id"')
    if wait:
        await asyncio.sleep(wait / 1000)
    message = {"role": "assistant", "content": "done"}
    if b"```python" in body:
        source = f"for n in range({steps}):\n    add(n, 1)\nfinish('done')"
        message["content"], done = f"```python\n{source}\n```", steps
    elif done < steps:
        function = {"name": "add", "arguments": json.dumps({"a": done, "b": 1})}
        call = {"id": f"call_{done}", "type": "function", "function": function}
        message = {"role": "assistant", "content": None, "tool_calls": [call]}
    choice = {
        "index": 0,
        "message": message,
        "finish_reason": "tool_calls" if done < steps else "stop",
    }
    usage = {
        "prompt_tokens": len(body) // 4,
        "completion_tokens": 9,
        "total_tokens": len(body) // 4 + 9,
    }
    head = {"id": f"reply-{done}", "object": "chat.completion", "created": 1, "model": "scripted"}
    return web.json_response(head | {"choices": [choice], "usage": usage})


async def main() -> None:
    app = web.Application()
    app.router.add_post("/v1/chat/completions", complete)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
    print(runner.addresses[0][1], flush=True)
    await asyncio.to_thread(sys.stdin.read)
    await runner.cleanup()


if __name__ == "__main__":
    asyncio.run(main())
