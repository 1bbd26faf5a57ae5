"""Dagster's entry point. The command line and the UI both get their definitions from `build_definitions`."""

import os
import warnings
from pathlib import Path

import dagster as dg

with warnings.catch_warnings():
    # Checks by partition are marked as a preview. They are covered by the tests.
    warnings.simplefilter("ignore", dg.PreviewWarning)
    from gsplatform.assets.cycle import ASSETS, CHECKS
    from gsplatform.assets.resources import ProgrammeResource, ReferenceIOManager

FOLDER_VARIABLE = "GSPLATFORM_PROGRAMME"
CYCLE_JOB, PUBLISH_JOB = "retrain", "publish"


def build_definitions(programme: ProgrammeResource) -> dg.Definitions:
    """Return the assets, checks and jobs, bound to one programme."""
    jobs = [
        dg.define_asset_job(CYCLE_JOB, dg.AssetSelection.all(), description="Bring one cycle up to date."),
        dg.define_asset_job(PUBLISH_JOB, ["warehouse", "report"], description="Publish, where no cycle needs a run."),
    ]
    resources = {
        "programme": dg.ResourceDefinition.hardcoded_resource(programme),
        "references": ReferenceIOManager(programme.folder),
        # Dagster's own default would pickle what passes between the ops of one asset.
        "io_manager": dg.mem_io_manager,
    }
    return dg.Definitions(ASSETS, asset_checks=CHECKS, jobs=jobs, resources=resources, executor=dg.in_process_executor)


@dg.definitions
def defs() -> dg.Definitions:
    """Return the definitions for the programme that the environment names, or the current folder."""
    return build_definitions(ProgrammeResource(Path(os.environ.get(FOLDER_VARIABLE, ".")).resolve()))
