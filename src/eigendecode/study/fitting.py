"""What a worker does: train one stack, score it on its held-out maps and store it."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from eigendecode.decoder import Sample, SpectralDecoder, fit_together
from eigendecode.graph import BrainGraph
from eigendecode.io.bundle import Bundle, read_bundle, write_bundle
from eigendecode.study.dataset import Dataset, FoldData, derive_seed
from eigendecode.study.evidence.ablation import ablate
from eigendecode.study.evidence.rivals import decision_score, fit_rival
from eigendecode.study.evidence.scores import accuracies
from eigendecode.study.plan import Fit, is_scored
from eigendecode.study.results import graph_path, read_graph
from eigendecode.study.store import Stack
from eigendecode.study.tasks import Progress
from eigendecode.training.backend import Backend

CONTROL_BASES = ("pca", "shuffled")


@dataclass(frozen=True)
class Context:
    """What all fits on one data set share."""

    folder: Path
    dataset: Dataset
    recipe: str
    epochs: int | None

    def graph_path(self, fit: Fit) -> Path:
        name = self.dataset.control_graph if fit.graph in CONTROL_BASES else fit.graph
        fold = None if fit.fold == self.dataset.final_fold else fit.fold
        return graph_path(self.folder, self.dataset.name, name, fold)

    def stored_decoder(self, fit: Fit, path: Path) -> SpectralDecoder:
        bundle = read_bundle(path, "decoder")
        bundle.parts["graph"] = read_bundle(self.graph_path(fit), "graph")
        return SpectralDecoder.from_bundle(bundle)


def is_cross_validated(fit: Fit) -> bool:
    """Always for decoders, so that a result does not depend on what else was asked for."""
    return fit.role in ("decoder", "search") and fit.labels != "shuffled"


def train_stack(
    context: Context, stack: Stack, backend: Backend, scratch: Path, on_progress: Progress
) -> None:
    trainer = _Trainer(context, stack, backend, scratch, on_progress)
    results = trainer.train(stack.fits)
    parts = {str(position): result for position, result in enumerate(results)}
    write_bundle(stack.path(context.folder), Bundle(parts=parts), "stack")


def ablate_fit(context: Context, stack: Stack, fit: Fit, *_: object) -> None:
    decoder = context.stored_decoder(fit, stack.fit_path(context.folder, fit, "decoder"))
    data, labels = context.dataset.fold(fit.fold), context.dataset.labels
    found = ablate(decoder, data.train, labels[data.train_rows], data.test, labels[data.test_rows])
    write_bundle(stack.fit_path(context.folder, fit, "ablation"), found.to_bundle(), "ablation")


class _Trainer:
    def __init__(
        self, context: Context, stack: Stack, backend: Backend, scratch: Path, on_progress: Progress
    ) -> None:
        self.context, self.stack, self.backend = context, stack, backend
        self.scratch, self.on_progress = scratch, on_progress
        self.fold = cache(context.dataset.fold)
        self.labelled = cache(context.dataset.labelled)
        self.graph: Callable[[Path], BrainGraph] = cache(read_graph)

    def train(self, fits: list[Fit]) -> list[Bundle]:
        """A result per fit. A stack that fails is halved, until the failing fit stands alone."""
        try:
            return (
                [self._rival(fit) for fit in fits] if fits[0].role == "rival" else self._nets(fits)
            )
        except (OSError, MemoryError):
            raise  # the machine's fault, not the fit's: the same stack is trained next time
        except Exception as error:
            if len(fits) == 1:
                return [Bundle(meta={"error": " ".join(str(error).split()) or repr(error)})]
        half = len(fits) // 2
        return self.train(fits[:half]) + self.train(fits[half:])

    def _nets(self, fits: list[Fit]) -> list[Bundle]:
        decoders = [self._decoder(fit) for fit in fits]
        fit_together(
            decoders,
            [self._sample(fit) for fit in fits],
            cross_validate=is_cross_validated(fits[0]),
            backend=self.backend,
            on_progress=self.on_progress,
            checkpoint=self.scratch / f"{self.stack.fits.index(fits[0])}+{len(fits)}",
        )
        return [self._net_result(*pair) for pair in zip(fits, decoders, strict=True)]

    def _decoder(self, fit: Fit) -> SpectralDecoder:
        graph, everything = self.graph(self.context.graph_path(fit)), fit.selection == "all"
        return SpectralDecoder(
            graph,
            model=fit.model,
            n_frequencies=None if everything else fit.n_frequencies,
            selection="prune" if everything else fit.selection,
            offset=fit.offset,
            basis=fit.graph if fit.graph in CONTROL_BASES else "graph",
            neighbors=graph.k,
            recipe=self.context.recipe,
            depth=fit.depth,
            width=fit.width,
            epochs=self.context.epochs,
            random_state=derive_seed(fit.seed, fit.fold),
        )

    def _sample(self, fit: Fit) -> Sample:
        data = self.fold(fit.fold)
        labels = self.labelled(fit.labels, fit.permutation)[data.train_rows]
        return Sample(data.train, labels, data.units, data.validation)

    def _net_result(self, fit: Fit, decoder: SpectralDecoder) -> Bundle:
        result = _result(decoder, decoder.seconds_)
        result.meta["frequencies"] = " ".join(map(str, decoder.frequencies_))
        if fit.role == "decoder" and fit.labels == "true":
            result.meta["history"] = decoder.history_.to_dict("list")
        if is_scored(fit):
            test = self.fold(fit.fold).test
            probabilities = decoder.predict_proba(test)
            self._score(result, fit, decoder, test, decoder.classes_[probabilities.argmax(axis=1)])
            result.arrays["probability"] = probabilities.max(axis=1).astype(np.float32)
        if self.stack.keep[self.stack.fits.index(fit)]:
            weights = decoder.to_bundle()
            del weights.parts["graph"]  # stored once for the study
            write_bundle(
                self.stack.fit_path(self.context.folder, fit, "decoder"), weights, "decoder"
            )
        return result

    def _rival(self, fit: Fit) -> Bundle:
        started, sample = time.perf_counter(), self._sample(fit)
        train, test = _rival_inputs(fit, self.context.dataset, self.fold(fit.fold))
        seed = derive_seed(fit.seed, fit.fold)
        rival = fit_rival(fit.model, train, sample.y, sample.groups, sample.validation, seed)
        result = _result(rival, time.perf_counter() - started)
        self._score(result, fit, rival, test, rival.predict(test))
        return result

    def _score(self, result: Bundle, fit: Fit, model: Any, test: Any, predicted: Any) -> None:
        truth = self.labelled(fit.labels, fit.permutation)[self.fold(fit.fold).test_rows]
        scores = accuracies(truth, predicted, model.classes_)
        result.meta["test_accuracy"], result.meta["test_balanced_accuracy"] = scores
        classes = self.context.dataset.classes
        result.arrays["predicted"] = classes.searchsorted(predicted).astype(np.int16)
        if (score := decision_score(model, test)) is not None:
            result.arrays["score"] = np.asarray(score, dtype=np.float32)


def _result(model: Any, seconds: float) -> Bundle:
    return Bundle(
        meta={
            "error": "",
            "val_accuracy": float(model.val_accuracy_),
            "val_balanced_accuracy": float(model.val_balanced_accuracy_),
            "parameters": int(model.n_parameters_),
            "seconds": round(float(seconds), 3),
        }
    )


def _rival_inputs(fit: Fit, dataset: Dataset, data: FoldData) -> tuple[Any, Any]:
    if fit.model != "confounds" or data.confound_model is None or dataset.confounds is None:
        return data.train, data.test
    design = data.confound_model.design(dataset.confounds)
    return design[data.train_rows], design[data.test_rows]
