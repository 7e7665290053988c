"""A support chat whose refunds wait for approval. Any number of workers can share one store.

Usage: uvicorn --app-dir examples/service app:app

It has no login: a real one takes the customer from its session, and keeps the queue to its staff.
"""

import asyncio
import json
import logging
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from fastapi import Body, FastAPI
from fastapi.responses import FileResponse, JSONResponse, StreamingResponse
from support import Session, agent

from planloop import Approve, RunInUse, RunNotFound, StoreError

SWEEP_SECONDS = 2
Text = Annotated[str, Body()]
running = set()


async def take_over():
    """Go on with runs whose worker has died, or was shut down."""
    while True:
        try:
            for status in ("unfinished", "cancelled"):
                for run in await agent.aruns(status=status):
                    with suppress(RunInUse):  # its worker is alive
                        await agent.aresume(run.id, deps=session_of(run))
        except StoreError as error:
            logging.warning("%s", error)
        await asyncio.sleep(SWEEP_SECONDS)


@asynccontextmanager
async def lifespan(app):
    sweeping = asyncio.create_task(take_over())
    yield
    sweeping.cancel()


app = FastAPI(lifespan=lifespan)


@app.exception_handler(ValueError)
def refuse(request, error):
    status = {RunNotFound: 404, RunInUse: 409, StoreError: 503}.get(type(error), 400)
    return JSONResponse({"error": str(error)}, status)


@app.get("/")
def page():
    return FileResponse(Path(__file__).with_name("page.html"))


@app.post("/customers/{customer}/messages")
async def say(customer: str, text: Text, request: Text):
    """`request` is the page's own id for the message, so that sending it again starts nothing."""
    turns = await agent.aruns(metadata={"customer": customer}, limit=1)
    if turns and turns[0].metadata["request"] == request:
        return shown(turns[0])
    return await streamed(
        agent.stream(
            text,
            deps=Session(customer),
            after=turns[0].id if turns else None,
            metadata={"customer": customer, "request": request},
        )
    )


@app.get("/customers/{customer}/messages")
async def history(customer: str):
    turns = await agent.aruns(metadata={"customer": customer}, limit=50)
    return [shown(run) for run in reversed(turns)]


@app.get("/queue")
async def queue():
    return [shown(run) for run in await agent.aruns(status="paused")]


@app.post("/runs/{run_id}/calls/{call_id}")
async def decide(run_id: str, call_id: str, decision: Annotated[Any, Body(embed=True)]):
    """`decision` is true, false, text, or an object of other arguments."""
    run = await agent.aload(run_id)
    decisions = {call_id: Approve(decision) if isinstance(decision, dict) else decision}
    return await streamed(agent.stream_resume(run.id, deps=session_of(run), decisions=decisions))


def session_of(run):
    return Session(run.metadata["customer"])


def shown(run):
    about = {name: getattr(run, name) for name in ("id", "task", "answer", "status")}
    pending = [asdict(call) for call in run.pending]
    return about | {"customer": run.metadata["customer"], "pending": pending}


async def streamed(events):
    """JSON Lines. The run has a task of its own, so that a closed tab cuts no refund short."""
    lines = asyncio.Queue()

    async def follow(first):
        try:
            lines.put_nowait(for_the_page(first))
            async for event in events:
                lines.put_nowait(for_the_page(event))
        finally:
            lines.put_nowait(None)

    async def send():
        while (line := await lines.get()) is not None:
            if line:
                yield json.dumps(line) + "\n"

    # A mistake raises before the first event, while it can still be an HTTP status.
    task = asyncio.create_task(follow(await anext(events)))
    running.add(task)
    task.add_done_callback(running.discard)
    return StreamingResponse(send(), media_type="application/x-ndjson")


def for_the_page(event):
    match event.type:
        case "answer":
            return {"type": "answer"} | event.data
        case "tool_call" | "tool_result":
            return {"type": event.type, "tool": event.data["tool"]}
        case "run_end":
            return {"type": "end", "run": shown(event.run)}
    return {}
