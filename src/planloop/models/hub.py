"""Finds the GGUF file of an embedded model: on disk, in the cache, or on the Hugging Face hub."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

from planloop.core.model import ModelError
from planloop.core.status import describe
from planloop.util.files import cache_folder, replacement

PREFERRED = "Qwen/Qwen3-4B-GGUF"
FALLBACK = "HuggingFaceTB/SmolLM3-3B"

_QUANTISATIONS = ("q4_k_m", "q4_0", "q5_k_m", "q8_0")
_CHECKPOINT_FILE = re.compile(
    r"(config|tokenizer\w*|special_tokens_map)\.json|chat_template\.jinja|model[\w-]*\.safetensors"
)

#: A file, a repository on the hub, or None for the default.
Source: TypeAlias = Path | str | None

logger = logging.getLogger("planloop")


class _NotServed(ModelError):
    """The hub refused a repository. A broken download is not this: it is worth trying again."""


def parse_source(text: str) -> Source:
    """Read what follows `local:`. Raises ValueError."""
    if not text:
        return None
    file = Path(text).expanduser()
    if text.lower().endswith(".gguf") or file.is_file():
        if not file.is_file():
            raise ValueError(f"There is no model file {file}.")
        with file.open("rb") as data:
            if data.read(4) != b"GGUF":
                raise ValueError(f"{file} is not a GGUF file.")
        return file.resolve()
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", text):
        raise ValueError(f"After local: comes FILE.gguf or HUB/REPO, not {text!r}.")
    return text


def model_file(source: Source) -> Path:
    """The file to load, fetched first if need be. Once it is cached, the hub is not contacted."""
    if isinstance(source, Path):
        return source
    if source:
        return _cached(source) or _fetch(source)
    if cached := _cached(PREFERRED):
        return cached
    if cached := _cached(FALLBACK):
        logger.info("The embedded model is %s.", FALLBACK)
        return cached
    try:
        return _fetch(PREFERRED)
    except _NotServed as refusal:
        logger.warning("%s Using %s instead.", refusal, FALLBACK)
    return _fetch(FALLBACK)


def checkpoint(repository: str, *, weights: bool) -> Path:
    """The folder of a model's original files, for training. Only one that can be converted."""
    import huggingface_hub

    from planloop.models.convert import check_convertible
    from planloop.models.progress import ProgressBar

    check_convertible(repository, _download(repository, "config.json"))
    wanted = ["*.json", "*.jinja", *["model*.safetensors"] * weights]
    with _hub_faults(repository):
        return Path(
            huggingface_hub.snapshot_download(
                repository, allow_patterns=wanted, tqdm_class=ProgressBar
            )
        )


def _place(repository: str) -> Path:
    """Where a converted model goes. A downloaded GGUF stays in the hub's cache, named here."""
    return cache_folder() / "models" / f"{repository.replace('/', '--')}.gguf"


def _cached(repository: str) -> Path | None:
    file = _place(repository)
    pointer = file.with_suffix(".path")
    if pointer.is_file():
        file = Path(pointer.read_text("utf-8"))
    return file if file.is_file() else None


def _fetch(repository: str) -> Path:
    import filelock

    target = _place(repository)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(target.with_suffix(".lock")):
            return _cached(repository) or _fetch_alone(repository, target)
    except OSError as error:
        raise ModelError(f"{repository} could not be saved: {describe(error)}.") from None


def _fetch_alone(repository: str, target: Path) -> Path:
    from planloop.models.convert import check_convertible, convert

    listed, partial = _list(repository), target.with_suffix(".part").name
    if names := _gguf_files(listed):
        logger.info("Downloading %s, once.", repository)
        files = [_download(repository, name) for name in names]
        with replacement(target.with_suffix(".path"), private=False, name=partial) as draft:
            draft.write_text(str(files[0]), "utf-8")
        return files[0]
    check_convertible(repository, _download(repository, "config.json"))
    logger.info("Downloading %s and converting it, once.", repository)
    files = [_download(repository, n) for n in listed if _CHECKPOINT_FILE.fullmatch(n)]
    with replacement(target, private=False, name=partial) as draft:
        convert(repository, files[0].parent, draft)
    return target


def _gguf_files(listed: list[str]) -> list[str]:
    """The best quantisation for a CPU: one file, or the shards of one."""
    names = sorted(n for n in listed if n.endswith(".gguf") and "mmproj" not in n.lower())
    ranked = [n for kind in _QUANTISATIONS for n in names if kind in n.lower()] + names
    if not ranked:
        return []
    shard = re.fullmatch(r"(.*)-\d{5}(-of-\d{5}\.gguf)", ranked[0])
    return (
        [n for n in names if n.startswith(shard[1]) and n.endswith(shard[2])]
        if shard
        else ranked[:1]
    )


def _list(repository: str) -> list[str]:
    import huggingface_hub

    with _hub_faults(repository):
        return huggingface_hub.list_repo_files(repository)


def _download(repository: str, name: str) -> Path:
    """The hub's client renames a file into place only when it is whole."""
    import huggingface_hub

    from planloop.models.progress import ProgressBar

    with _hub_faults(repository):
        return Path(huggingface_hub.hf_hub_download(repository, name, tqdm_class=ProgressBar))


@contextmanager
def _hub_faults(repository: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the client's errors share no base
        cause = error.__cause__ or error
        status = getattr(getattr(cause, "response", None), "status_code", None)
        if status in (401, 403, 404):
            raise _NotServed(f"The hub refused {repository} (HTTP {status}).") from None
        why = describe(error).splitlines()[0]
        raise ModelError(f"{repository} could not be downloaded ({why}).") from None
