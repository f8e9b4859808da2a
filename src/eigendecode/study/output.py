"""Write a finished study's tables and final models. The study file goes last and marks it whole."""

import logging
from collections.abc import Mapping, Sequence

import pandas as pd

from eigendecode.io.tables import write_tsv
from eigendecode.study.collect import Collection
from eigendecode.study.evidence.tables import evidence_notes, evidence_tables
from eigendecode.study.fitting import Context
from eigendecode.study.inputs import Inputs
from eigendecode.study.results import model_path
from eigendecode.study.settings import DataFacts, FinalModel, Study, write_study

logger = logging.getLogger(__name__)


def write_results(
    study: Study,
    collections: Sequence[Collection],
    inputs: Mapping[str, Inputs],
    contexts: Mapping[str, Context],
    other_tables: Mapping[str, pd.DataFrame],
) -> None:
    assert study.record is not None
    folder = collections[0].store.folder
    own_tables, findings = zip(*(collection.tables() for collection in collections), strict=True)
    tables = {
        name: pd.concat([part[name] for part in own_tables if len(part[name])])
        for name in own_tables[0]
        if any(len(part[name]) for part in own_tables)
    }
    tables |= {**other_tables, **evidence_tables(findings)}
    for name, table in tables.items():
        write_tsv(table, folder / f"{name}.tsv")
    for name in {*own_tables[0], "search"} - tables.keys():  # no longer asked for
        (folder / f"{name}.tsv").unlink(missing_ok=True)

    facts = {}
    for collection, found in zip(collections, findings, strict=True):
        dataset, notes = collection.dataset, evidence_notes(found)
        for note in notes:
            logger.info("%s", note)
        facts[dataset.name] = DataFacts(
            maps=len(dataset.labels),
            subjects=None if dataset.subjects is None else len(set(dataset.subjects)),
            regions=len(dataset.regions),
            folds=dataset.folds,
            notes=inputs[dataset.name].notes + notes,
            final=_write_model(collection, inputs[dataset.name], contexts[dataset.name]),
        )
    if len(collections) > 1:  # from when the study had one data set; it now lies beside that one
        (folder / "model.safetensors").unlink(missing_ok=True)
    record = study.record.model_copy(update={"complete": True, "datasets": facts})
    write_study(study.model_copy(update={"record": record}), folder)


def _write_model(collection: Collection, inputs: Inputs, context: Context) -> FinalModel | None:
    if (fit := collection.final) is None:
        return None
    decoder = context.stored_decoder(fit, collection.store.fit_path(fit, "decoder"))
    if "atlas" in inputs.anatomy:
        decoder.attachments_["atlas"] = inputs.anatomy["atlas"]
    if confound_model := collection.dataset.fold(fit.fold).confound_model:
        decoder.attachments_["confounds"] = confound_model.to_bundle()
    decoder.save(model_path(context.folder, fit.dataset, list(collection.study.datasets)))
    return FinalModel(
        graph=fit.graph,
        model=fit.model,
        selection=fit.selection,
        n_frequencies=fit.n_frequencies,
        frequencies=decoder.frequencies_.tolist(),
    )
