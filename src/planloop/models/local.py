"""The embedded model: llama.cpp in this process."""

import atexit
import importlib.util
import json
import os
import re
import secrets
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from planloop.core.model import (
    SMALL,
    Backend,
    Complete,
    ModelError,
    Price,
    Reply,
    Request,
    Traits,
    Warn,
)
from planloop.core.status import describe
from planloop.models import hub
from planloop.models.chat import ChatApi
from planloop.models.counts import CountCheck
from planloop.models.credentials import Credentials
from planloop.models.transport import open_endpoint
from planloop.util.threads import Slots, in_thread
from planloop.util.values import JsonObject

CONTEXT_TOKENS = 8192
#: In the header of a file from `planloop tune`, it says how the model's training runs were asked.
TUNING_KEY = "planloop.tuning"

_NEEDED = ("xllamacpp", "gguf", "huggingface_hub", "filelock")
_DEFAULTS: JsonObject = {
    "temperature": 0,
    "max_tokens": 1024,
    # On a CPU, a hybrid model's thinking would take minutes a call.
    "chat_template_kwargs": {"enable_thinking": False},
}
_SAMPLING_TEMPERATURE = 0.7
_CONTROL_TOKEN = re.compile(r"<(?=[|｜][^\s<>]{1,40}[|｜]>)")


class LocalBackend(Backend):
    traits = replace(SMALL, plan_tokens=512)
    price = Price(0, 0, 0)
    takes_images = False
    context_tokens: int = CONTEXT_TOKENS

    def __init__(self, source: str, params: JsonObject, slots: Slots) -> None:
        self.name = f"local:{source}" if source else "local"
        self._source = hub.parse_source(source)
        if isinstance(self._source, Path) and (note := tuning_note(self._source)):
            self.traits = Traits(
                small=note["small"], protocol=note["protocol"], plan_tokens=_DEFAULTS["max_tokens"]
            )
        self._fixed, self._slots = _DEFAULTS | params, slots
        self._sampling = {"temperature": params.get("temperature", _SAMPLING_TEMPERATURE)}
        if "max_completion_tokens" in params:
            del self._fixed["max_tokens"]

    def require_ready(self) -> None:
        if not all(importlib.util.find_spec(name) for name in _NEEDED):
            raise ImportError(
                "The embedded model needs the extra `local`. In planloop's source folder, run: "
                'pip install ".[local]"'
            )

    @asynccontextmanager
    async def connect(self, warn: Warn) -> AsyncIterator[Complete]:
        server = await in_thread(_server_for, self._source, self.context_tokens)
        credentials = Credentials(server.key, {}, partial(ChatApi.headers, hosted=False))
        counts = CountCheck(warn)
        # No time limit: it cannot go away, and a long prompt on a slow CPU takes many minutes.
        async with open_endpoint(server.url, credentials, self._slots, timed=False) as endpoint:

            async def complete(request: Request) -> Reply:
                fixed = self._fixed | ({"stop": list(request.stop)} if request.stop else {})
                if request.sample:
                    fixed |= self._sampling
                if request.grammar:
                    fixed["grammar"], request = request.grammar, replace(request, schema=None)
                request, api = _as_plain_text(request, warn), ChatApi(self.name, fixed)
                reply = (await api.ask(endpoint, request)).reply()
                counts.check(request, reply)
                return reply

            yield complete


def tuning_note(file: Path) -> JsonObject:
    """It stands first in the header, since to parse all of that would take seconds."""
    with file.open("rb") as data:
        found = re.search(rb"(?s)%b.{12}(\{.*?\})" % TUNING_KEY.encode(), data.read(512))
    return json.loads(found[1]) if found else {}


def without_control_tokens(text: str) -> str:
    """Keep a document's `<|im_start|>` from being read as a new turn."""
    return _CONTROL_TOKEN.sub("< ", text)


def _as_plain_text(request: Request, warn: Warn) -> Request:
    """Leave out images and control tokens."""
    messages = []
    for message in request.messages:
        text = without_control_tokens(message.content)
        if message.images:
            warn("The embedded model cannot see images, so they were left out of its prompt.")
            text += "\n[An image is left out here: this model cannot see it.]"
        same = text == message.content and not message.pdfs
        messages.append(message if same else replace(message, content=text, images=(), pdfs=()))
    return replace(request, messages=messages)


@dataclass(frozen=True)
class _Server:
    url: str
    key: str
    running: Any


_servers: dict[tuple[hub.Source, int], _Server] = {}
_loading = threading.Lock()
atexit.register(_servers.clear)  # its threads must stop before the interpreter does


def _server_for(source: hub.Source, context_tokens: int = CONTEXT_TOKENS) -> _Server:
    """Load a model once for the whole process."""
    with _loading:
        if (source, context_tokens) not in _servers:
            _servers[source, context_tokens] = _load(hub.model_file(source), context_tokens)
        return _servers[source, context_tokens]


def _load(file: Path, context_tokens: int) -> _Server:
    import xllamacpp

    # llama.cpp's server always listens on a port. The key keeps other programs out of it.
    key = secrets.token_urlsafe(24)
    params = xllamacpp.CommonParams()
    params.model.path, params.hostnames, params.api_keys = str(file), ["127.0.0.1"], [key]
    params.offline, params.ui, params.warmup, params.verbosity = True, False, False, -1
    params.n_ctx, params.n_parallel = context_tokens, 1
    # Room to keep the planner's prompt while the solver's is in use.
    params.cache_ram_mib = 2048
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = _threads()
    try:
        running = xllamacpp.Server(params)
    except Exception as error:
        raise ModelError(f"llama.cpp could not load {file} ({describe(error)}).") from None
    return _Server(f"{running.listening_address}/v1/chat/completions", key, running)


def _threads() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # On larger machines half of the processors are hyperthreads, which only slow it down.
    return max((usable or 1) // 2, min(usable or 1, 4))
