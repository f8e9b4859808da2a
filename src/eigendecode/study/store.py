"""The finished fits of a results folder, and the stacks in which they were trained.

A stack is recorded before it starts, so a resumed study trains the same stacks as an uncut one.
"""

import json
import logging
import secrets
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path

from eigendecode.errors import InputError
from eigendecode.io.atomic import atomic_path
from eigendecode.io.bundle import Bundle, read_bundle
from eigendecode.study.plan import Fit, Plan

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Stack:
    """Fits of one setting that are trained in one call, and stored in one file."""

    name: str
    fits: list[Fit]
    keep: list[bool]  # whether to store each fit's weights

    def path(self, folder: Path) -> Path:
        return folder / "fits" / f"{self.name}.safetensors"

    def fit_path(self, folder: Path, fit: Fit, kind: str) -> Path:
        """Of one fit's "decoder" or "ablation"."""
        return folder / "fits" / f"{kind}s" / f"{self.name}-{self.fits.index(fit)}.safetensors"


class Store:
    """`results` holds each finished fit. A fit that failed in an earlier run is tried again."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.results: dict[Fit, Bundle] = {}
        self.stack_of: dict[Fit, Stack] = {}
        self._stacks = [
            Stack(entry["name"], [Fit(*fields) for fields in entry["fits"]], entry["keep"])
            for path in sorted((folder / "fits").glob("stacks-*.json"))
            for entry in _read_json(path)
        ]
        self._unfinished = list(self._stacks)
        self.refresh()
        self.results = {fit: got for fit, got in self.results.items() if not got.meta["error"]}

    def refresh(self) -> None:
        """Read the stacks that have finished since the last look."""
        stacks, self._unfinished = self._unfinished, []
        for stack in stacks:
            if (stored := self._read(stack)) is None:
                self._unfinished.append(stack)
                continue
            for fit, result in zip(stack.fits, stored.parts.values(), strict=True):
                self.results[fit], self.stack_of[fit] = result, stack

    def fit_path(self, fit: Fit, kind: str) -> Path:
        return self.stack_of[fit].fit_path(self.folder, fit, kind)

    def missing(self, plan: Plan) -> list[Fit]:
        def lacks_weights(fit: Fit) -> bool:
            needed = fit in plan.to_keep and not self.results[fit].meta["error"]
            return needed and not self.fit_path(fit, "decoder").exists()

        return [fit for fit in plan.fits if fit not in self.results or lacks_weights(fit)]

    def stacks_for(self, plan: Plan, stack_size: Callable[[Fit], int]) -> list[Stack]:
        """The recorded stacks that are still to be trained, and new ones for the other fits."""
        missing, stacks = dict.fromkeys(self.missing(plan)), []
        for stack in self._unfinished:
            served = [
                fit
                for fit, keep in zip(stack.fits, stack.keep, strict=True)
                if fit in missing and (keep or fit not in plan.to_keep)
            ]
            stacks += [stack] * bool(served)
            for fit in served:
                del missing[fit]
        # The random part keeps apart the files of a deleted study's jobs that are still running.
        names = (f"{number:05}-{secrets.token_hex(3)}" for number in count(len(self._stacks)))
        new = [
            Stack(next(names), fits, [fit in plan.to_keep for fit in fits])
            for fits in stacked(missing, stack_size)
        ]
        if new:
            with atomic_path(self.folder / "fits" / f"stacks-{len(self._stacks):07}.json") as path:
                path.write_text(json.dumps([asdict(stack) for stack in new]), encoding="utf-8")
            self._stacks += new
            self._unfinished += new
        return stacks + new

    def _read(self, stack: Stack) -> Bundle | None:
        path = stack.path(self.folder)
        try:
            return read_bundle(path, "stack") if path.exists() else None
        except InputError:
            logger.warning("%s is damaged, so its fits are trained again.", path)
            path.unlink()
            return None


def stacked(fits: Iterable[Fit], stack_size: Callable[[Fit], int]) -> list[list[Fit]]:
    by_setting: dict[Fit, list[Fit]] = {}
    for fit in fits:
        by_setting.setdefault(fit._replace(permutation=0, fold=0, seed=0), []).append(fit)
    stacks = []
    for setting, alike in by_setting.items():
        parts = -(-len(alike) // stack_size(setting))
        size = -(-len(alike) // parts)
        stacks += [alike[start : start + size] for start in range(0, len(alike), size)]
    return stacks


def _read_json(path: Path) -> list[dict]:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is damaged. Remove it to train its fits again.") from error
