"""The assets of one cycle, from the archived inputs to the warehouse. Dependencies are declared here alone."""

from collections.abc import Iterator

import dagster as dg

from gsplatform.assets.factory import PROGRAMME, column_schema, step_asset, suite_check
from gsplatform.assets.report import refresh_report
from gsplatform.assets.resources import CYCLES, INTAKE_TAG, REBUILD_TAG, ProgrammeResource, References, user_errors
from gsplatform.steps import intake as intake_step
from gsplatform.steps.plan import Plan
from gsplatform.steps.publishing import publish


def _intake(context: dg.AssetExecutionContext) -> tuple[intake_step.Intake, bool]:
    """Return the inputs that the run was launched for, or else those in the folder now."""
    programme: ProgrammeResource = context.resources.programme
    tags = context.run.tags
    intake = programme.intake(tags[INTAKE_TAG]) if INTAKE_TAG in tags else intake_step.take_in(programme.store)
    return intake, REBUILD_TAG in tags


@dg.asset(
    partitions_def=CYCLES,
    code_version=intake_step.CODE_VERSION,
    io_manager_key="references",
    required_resource_keys=PROGRAMME,
    metadata=column_schema("files"),
)
def inputs(context: dg.AssetExecutionContext) -> dg.Output[References]:
    """The settings and input files, archived and read. Everything downstream reads only this copy."""
    with user_errors():
        intake, rebuild = _intake(context)
        plan, cycle = Plan(intake, rebuild=rebuild), context.partition_key
        plan.refuse_removals()
        earlier = [result.id for result in plan.earlier_results(cycle)]
    return dg.Output(
        References(intake.version.id, cycle, rebuild, earlier),
        metadata={"files": intake.version.facts["files"]},
        data_version=dg.DataVersion(intake.cycles[cycle]["fingerprint"]),
    )


STEP_ASSETS = [
    step_asset(
        "genotypes",
        ["inputs"],
        "One genotype for each line, from the batches up to this cycle.",
        column_schema("samples"),
    ),
    step_asset(
        "phenotypes",
        ["genotypes"],
        "This cycle's plots, with implausible values set aside.",
        column_schema("phenotypes"),
    ),
    step_asset(
        "trial_blues",
        ["phenotypes"],
        "Line means in each trial, adjusted for its design.",
        column_schema("trial_blues"),
    ),
    step_asset(
        "gate",
        ["genotypes", "trial_blues"],
        "Whether each trial's values behave like genetics. One that fails is quarantined.",
        column_schema("gate"),
    ),
    step_asset("blues", ["gate"], "Line means across the trials up to this cycle.", column_schema("blues")),
    step_asset(
        "models",
        ["genotypes", "gate"],
        "Each trait's genomic model, trained on the trials so far that are not in quarantine.",
        column_schema("models"),
    ),
    step_asset(
        "promotion",
        ["models"],
        "The model in use: the new one, or an earlier one if that failed its checks or was rolled back.",
        column_schema("promotions"),
    ),
    step_asset(
        "predictions",
        ["genotypes", "promotion"],
        "Every genotyped line's genomic value.",
        column_schema(
            "predictions",
            ("cycle", "trait", "line", "gebv", "gebv_additive", "predicted", "in_training", "model_version"),
        ),
    ),
    step_asset(
        "reliability",
        ["promotion", "predictions"],
        "Reliability and PEV of each prediction, and the bound U: a ceiling on reliability, not a confidence score.",
        column_schema("predictions", ("cycle", "trait", "line", "reliability", "pev", "u_bound")),
    ),
    step_asset(
        "validation",
        ["genotypes", "gate"],
        "Last cycle's model against this cycle's new lines, within trials, checks left out.",
        column_schema("validation"),
    ),
    step_asset(
        "population",
        ["reliability"],
        "How the cohorts differ: structure, linkage disequilibrium, drift from the training set and genetic trend.",
        column_schema("cohorts"),
    ),
]
CHECKS = [suite_check(asset) for asset in STEP_ASSETS]


@dg.asset(partitions_def=CYCLES, required_resource_keys=PROGRAMME, metadata=column_schema("lineage"))
def results(
    context: dg.AssetExecutionContext, blues: References, population: References, validation: References
) -> dg.MaterializeResult[None]:
    """The cycle's complete set of checked versions, on which later cycles build."""
    with user_errors():
        references = References.merge([blues, population, validation])
        plan = Plan(context.resources.programme.intake(references.intake), rebuild=references.rebuild)
        result_id = plan.finish(references.cycle, references.earlier, references.versions)
    return dg.MaterializeResult(data_version=dg.DataVersion(result_id), metadata={"versions": len(references.versions)})


@dg.asset(
    deps=[results],
    output_required=False,
    required_resource_keys=PROGRAMME,
    kinds={"duckdb"},
    metadata=column_schema("snapshots"),
)
def warehouse(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult[None]]:
    """All cycles in one DuckDB file. Published only once no cycle is stale, so it never mixes old and new."""
    with user_errors():
        intake, rebuild = _intake(context)
        snapshot = publish(intake, rebuild=rebuild)
    if snapshot is None:
        context.log.info("Later cycles are still stale, so the last snapshot stays in use.")
    else:
        cycles = [result.cycle for result in snapshot.results]
        yield dg.MaterializeResult(data_version=dg.DataVersion(snapshot.id), metadata={"cycles": cycles})


@dg.asset(deps=[warehouse], required_resource_keys=PROGRAMME, kinds={"html"})
def report(context: dg.AssetExecutionContext) -> dg.MaterializeResult[None]:
    """The newest cycle's HTML report, in reports/."""
    with user_errors():
        path = refresh_report(context.resources.programme.store)
    return dg.MaterializeResult(metadata={"file": f"{path.parent.name}/{path.name}"})


ASSETS = [inputs, *STEP_ASSETS, results, warehouse, report]
