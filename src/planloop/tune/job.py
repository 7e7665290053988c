"""One tuning: checked before it starts, then trained, written as GGUF and compared."""

import importlib.util
import json
import logging
import math
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock, Timeout

from planloop.agent.setup import SetupError
from planloop.bench.runner.arms import Arm
from planloop.bench.runner.benchmark import Benchmark
from planloop.bench.runner.player import MAY_DECLINE
from planloop.bench.suites.tasks import Suite
from planloop.core.budget import Budget, from_record
from planloop.models import hub
from planloop.models.local import tuning_note
from planloop.trace.events import RunStarted
from planloop.tune.examples import Pack, steps, tokenized
from planloop.tune.resources import Network, must_recompute, require_disk
from planloop.tune.runs import PassedRun
from planloop.util.files import cache_folder, home, replacement
from planloop.util.values import JsonObject, counted, digest

_NEEDED = ("torch", "trl", "peft", "gguf", "xllamacpp", "scipy", "matplotlib")
#: With fewer templates than this, no gain at all could be told from chance.
_ENOUGH_TEMPLATES = 6

logger = logging.getLogger("planloop")


def require_extra() -> None:
    if not all(map(importlib.util.find_spec, _NEEDED)):
        raise ImportError(
            "Tuning needs the extra `tune`. In planloop's source folder, run: "
            'pip install ".[tune]"'
        )


@dataclass(frozen=True, kw_only=True)
class Settings:
    base: str
    epochs: int
    learning_rate: float
    seed: int


class Tuning:
    """Making one checks all that can be checked, and fetches no weights."""

    def __init__(
        self, runs: Sequence[PassedRun], held_out: Suite | None, output: Path, settings: Settings
    ) -> None:
        self.output, self._settings, self._held_out = _checked(output), settings, held_out
        if not 0 < settings.learning_rate < math.inf:
            raise SetupError(f"The learning rate is above 0, not {settings.learning_rate}.")
        if not isinstance(hub.parse_source(settings.base), str):
            raise SetupError("--base is a repository on the hub with original weights, not a file.")
        require_extra()
        from planloop.tune import training

        self.typical = _typical(runs)
        files = hub.checkpoint(settings.base, weights=False)
        examples = tokenized(runs, training.load_tokenizer(files))
        self._steps = list(steps(examples, settings.epochs, settings.seed))
        # A native call cannot be made by this model, and text is what a large one is given next.
        protocol = self.typical.protocol.replace("native", "text")
        self._note: JsonObject = {"small": self.typical.small, "protocol": protocol}
        mark = digest([vars(settings), self._note, [vars(example) for example in examples]])
        self._note["id"] = mark[:12]
        self.folder = home().absolute() / "tune" / self._note["id"]
        self.counts = {"runs": len(runs), "examples": len(examples), "steps": len(self._steps)}
        if held_out:
            self._benchmark(held_out, f"local:{settings.base}")
        self._device, self._recompute = training.best_device(), False
        self._trained = (self.folder / training.ADAPTER).is_dir()
        if not self._is_written():
            self._require_room(files)

    def _is_written(self) -> bool:
        return self.output.is_file() and tuning_note(self.output) == self._note

    def _require_room(self, files: Path) -> None:
        network = Network.of(json.loads((files / "config.json").read_bytes()))
        if not self._trained:
            sizes = [(len(pack.tokens), len(pack.targets)) for pack in map(Pack.of, self._steps)]
            tokens, learned = map(max, zip(*sizes, strict=True))
            device = self._device
            self._recompute = must_recompute(
                network,
                tokens,
                learned,
                2 if device.half else 4,
                device.free,
                f"on the {device.name}",
            )
        gguf = network.parameters * 11 // 10
        require_disk(
            {
                files: 0 if any(files.glob("*.safetensors")) else 2 * network.parameters,
                # Three checkpoints, each with the optimiser's two moments, and the result.
                self.folder: 10 * network.adapter_bytes,
                self.output.parent: gguf,
                cache_folder() / "models": gguf if self._held_out else 0,
            }
        )

    def run(self) -> None:
        """Do whatever is not done yet, up to the model's file."""
        from planloop.models.convert import convert
        from planloop.tune import training

        if self._is_written():
            logger.info("%s is already tuned on these runs.", self.output)
            return
        settings = self._settings
        self.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            lock = FileLock(f"{self.folder}.lock").acquire(blocking=False)
        except Timeout:
            raise SetupError(f"The same tuning is still running, in {self.folder}.") from None
        with lock:
            files = hub.checkpoint(settings.base, weights=True)
            if not self._trained:
                logger.info(
                    "Training %s on the %s: %s in %s.",
                    settings.base,
                    self._device.name,
                    counted(self.counts["examples"], "conversation"),
                    counted(len(self._steps), "step"),
                )
                training.train(
                    files,
                    self._steps,
                    self.folder,
                    self._device,
                    recompute=self._recompute,
                    learning_rate=settings.learning_rate,
                    seed=settings.seed,
                )
            with replacement(self.output, name=f".{self._note['id']}.part") as draft:
                convert(settings.base, files, draft, training.merging(self.folder), self._note)
        logger.info("Wrote %s.", self.output)

    @property
    def cluster(self) -> str:
        templates = {task.template for task in self._held_out.tasks} if self._held_out else set()
        return "template" if len(templates) >= _ENOUGH_TEMPLATES else "task"

    def comparison(self) -> Benchmark | None:
        return self._benchmark(self._held_out, f"local:{self.output}") if self._held_out else None

    def _benchmark(self, suite: Suite, tuned: str) -> Benchmark:
        run = self.typical
        own = run.instructions.replace(suite.instructions, "", 1).replace(MAY_DECLINE, "")
        before = Arm(
            "before",
            model=f"local:{self._settings.base}",
            strategy=_strategy_of(run),
            instructions=own.strip(),
            prompts=run.prompts,
            examples=run.examples,
            reading_window=run.reading_window,
            # Limits in dollars and seconds were meant for another model.
            budget=replace(from_record(Budget, run.budget), usd=None, seconds=None),
            seed=self._settings.seed,
        )
        tasks = [task._fingerprint for task in suite.tasks]
        return Benchmark(
            suite,
            [before, replace(before, name="after", model=tuned)],
            repeats=1,
            folder=self.folder / f"comparison-{digest([tuned, tasks])[:8]}",
            baseline="before",
            concurrency=None,
            total_usd=None,
            allow_unequal=False,
            judge=None,
            check_timeout=0,
            retry_errors=True,
            ray=None,
        )


def _checked(output: Path) -> Path:
    output = output.expanduser().resolve()
    if output.suffix.lower() != ".gguf":
        raise SetupError(f"The model's file has to end in .gguf, which {output.name} does not.")
    if output.exists():
        hub.parse_source(str(output))  # only a model is replaced
    try:
        tempfile.TemporaryFile(dir=output.parent).close()
    except OSError as error:
        raise SetupError(f"{output} cannot be written: {error.strerror}.") from None
    return output


def _typical(runs: Sequence[PassedRun]) -> RunStarted:
    """A run that was set up in the commonest way, which is how the tuned model is to be asked."""
    ways = [(run.start.strategy, run.start.small, run.start.instructions) for run in runs]
    way, _ = Counter(ways).most_common(1)[0]
    return runs[ways.index(way)].start


def _strategy_of(run: RunStarted) -> str:
    named = (run.spec or {}).get("strategy") or run.strategy
    return str(Path(run.spec["folder"], named)) if run.spec and ".py:" in named else named


def finding(summary: JsonObject) -> tuple[bool, str]:
    """Whether the comparison shows a gain, and that in words."""
    pair: JsonObject = next(iter(summary["pairs"]), {})
    if pair.get("difference") is None:
        return False, "No gain is shown: no held-out task was graded both before and after."
    before, after = (summary["arms"][arm]["passed"] for arm in ("before", "after"))
    counts = f"{before:,} before and {after:,} after, of {counted(pair['tasks'], 'held-out task')}"
    if not pair["different"]:
        return False, f"No gain is shown: it solved {counts}, which chance could explain."
    if pair["difference"] < 0:
        return False, f"There is no gain: tuning made it worse. It solved {counts}."
    gain, low, high = (f"{100 * pair[name]:.0f}" for name in ("difference", "low", "high"))
    return True, f"It gained {gain} points (95% interval {low} to {high}): it solved {counts}."
