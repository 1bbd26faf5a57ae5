"""Dagster's entry point. The command line and the UI both get their definitions from `build_definitions`."""

import os
import warnings
from pathlib import Path

import dagster as dg

from gsplatform.errors import InputError
from gsplatform.inputs.retraining_settings import Retraining
from gsplatform.inputs.settings import SETTINGS_FILE, read_settings
from gsplatform.inputs.text import Source
from gsplatform.steps.intake import Intake
from gsplatform.store.store import Store

with warnings.catch_warnings():
    # Checks by partition are marked as a preview. They are covered by the tests.
    warnings.simplefilter("ignore", dg.PreviewWarning)
    from gsplatform.assets.cycle import ASSETS, CHECKS
    from gsplatform.assets.resources import ProgrammeResource, ReferenceIOManager
    from gsplatform.assets.triggers import inputs_sensor, retraining_schedule

FOLDER_VARIABLE = "GSPLATFORM_PROGRAMME"
CYCLE_JOB, PUBLISH_JOB = "retrain", "publish"
DEFAULTS = Retraining()


def build_definitions(programme: ProgrammeResource, settings: Retraining = DEFAULTS) -> dg.Definitions:
    """Return the assets, checks, jobs, schedule and sensor, bound to one programme."""
    retrain = dg.define_asset_job(CYCLE_JOB, dg.AssetSelection.all(), description="Bring one cycle up to date.")
    publish = dg.define_asset_job(
        PUBLISH_JOB, ["warehouse", "report"], description="Publish, where no cycle needs a run."
    )
    references = ReferenceIOManager(programme.folder)
    executor = dg.in_process_executor
    if settings.broker:
        from gsplatform.assets.workers import celery_executor

        executor = celery_executor(settings.broker)
    return dg.Definitions(
        ASSETS,
        asset_checks=CHECKS,
        jobs=[retrain, publish],
        schedules=[_schedule(programme.store, retrain, settings)] if settings.schedule else [],
        sensors=[inputs_sensor(programme.store, retrain, settings)],
        resources={
            "programme": dg.ResourceDefinition.hardcoded_resource(programme),
            "references": references,
            # Dagster's own default would pickle what passes between the ops of one asset.
            "io_manager": references if settings.broker else dg.mem_io_manager,
        },
        executor=executor,
    )


def _schedule(store: Store, job: object, settings: Retraining) -> dg.ScheduleDefinition:
    try:
        return retraining_schedule(store, job, settings)
    except dg.DagsterInvalidDefinitionError:
        raise InputError(
            f'{SETTINGS_FILE}: retraining.schedule "{settings.schedule}" is no time in cron. Correct it.'
        ) from None


def retraining_settings(store: Store) -> Retraining:
    """Return the settings as they are now or, so that a slip hides no results, as they were last published."""
    try:
        return read_settings(Source(store.programme / SETTINGS_FILE, SETTINGS_FILE)).retraining
    except InputError:
        if (snapshot := store.current()) is None:
            raise
        return Intake(store, snapshot.intake).settings.retraining


def distributed_job(folder: str, broker: str, name: str) -> dg.JobDefinition:
    """Return a job as each worker builds it again."""
    return build_definitions(ProgrammeResource(Path(folder)), Retraining(broker=broker)).resolve_job_def(name)


@dg.definitions
def defs() -> dg.Definitions:
    """Return the definitions for the programme that the environment names, or the current folder."""
    programme = ProgrammeResource(Path(os.environ.get(FOLDER_VARIABLE, ".")).resolve())
    known = (programme.folder / SETTINGS_FILE).exists()
    return build_definitions(programme, retraining_settings(programme.store) if known else DEFAULTS)
