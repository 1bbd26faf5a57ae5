"""Wrap a step as an asset that fans out by trait, and its suite as a blocking check."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import dagster as dg

from gsplatform.assets.resources import CYCLES, ProgrammeResource, References, user_errors
from gsplatform.steps.checking import expectations
from gsplatform.steps.plan import STEPS
from gsplatform.steps.publishing import record_failure
from gsplatform.steps.work import stops_run
from gsplatform.store.files import identify
from gsplatform.store.located import Locator
from gsplatform.store.store import VersionRef
from gsplatform.store.versions import Version
from gsplatform.tables import tables

PROGRAMME = {"programme"}


def column_schema(table: str, only: tuple[str, ...] = ()) -> dict[str, Any]:
    """Describe a table of the warehouse for Dagster's catalogue."""
    columns = [each for each in tables()[table].columns if not only or each.name in only]
    schema = dg.TableSchema([dg.TableColumn(each.name, each.sql_type, each.description) for each in columns])
    return {"dagster/column_schema": schema, "dagster/table_name": table}


def step_asset(name: str, upstream: list[str], description: str, metadata: dict[str, Any]) -> dg.AssetsDefinition:
    """Make the asset of a step."""
    step = STEPS[name]

    @dg.op(
        name=f"{name}_traits",
        ins={each: dg.In() for each in upstream},
        out=dg.DynamicOut(),
        required_resource_keys=PROGRAMME,
    )
    def traits(context: dg.OpExecutionContext, **parts: References) -> Iterator[dg.DynamicOutput[Any]]:
        programme: ProgrammeResource = context.resources.programme
        with user_errors():
            references = References.merge(list(parts.values()))
            programme.on_step(references.cycle, name)
            # A cycle can have no trait for a step, and must still pass its references on.
            for at, trait in enumerate(step.traits(programme.work(references)) or [None]):
                label = "".join(letter if letter.isascii() and letter.isalnum() else "_" for letter in trait or "all")
                yield dg.DynamicOutput(replace(references, trait=trait), f"{at}_{label}")

    @dg.op(name=f"{name}_version", required_resource_keys=PROGRAMME)
    def version(context: dg.OpExecutionContext, references: References) -> References:
        trait = references.trait
        with user_errors():
            made = None if trait is None else step.run(context.resources.programme.work(references), trait)
        return references.with_versions([made] if made else [])

    @dg.op(name=f"{name}_collect", out=dg.Out(io_manager_key="references"), required_resource_keys=PROGRAMME)
    def collect(context: dg.OpExecutionContext, parts: list[References]) -> dg.Output[References]:
        references = References.merge(parts)
        own = [ref for ref in references.versions if ref.asset == name]
        data_version = own[0].id if len(own) == 1 else identify(sorted(ref.id for ref in own))
        return dg.Output(
            references, metadata=_describe(context.resources.programme, own), data_version=dg.DataVersion(data_version)
        )

    @dg.graph_asset(
        name=name,
        ins={each: dg.AssetIn(each) for each in upstream},
        description=description,
        partitions_def=CYCLES,
        code_version=step.code_version,
        metadata=metadata,
        kinds={"parquet"},
    )
    def asset(**parts: References) -> References:
        return collect(traits(**parts).map(version).collect())

    return asset


def _describe(programme: ProgrammeResource, refs: list[VersionRef]) -> dict[str, Any]:
    versions = {ref.trait or "all": Version(programme.store, ref.id) for ref in refs}
    return {
        "versions": {trait: each.id for trait, each in versions.items()},
        "rows": {trait: each.manifest["rows"] for trait, each in versions.items()},
    }


def suite_check(asset: dg.AssetsDefinition) -> dg.AssetChecksDefinition:
    """Report a suite's results, which were stored with the versions that it checked."""
    name = asset.key.to_user_string()

    @dg.asset_check(
        asset=asset.key,
        name="expectations",
        description=" ".join(f"{each['description']}." for each in expectations(name)),
        blocking=True,
        partitions_def=CYCLES,
        required_resource_keys=PROGRAMME,
    )
    def check(context: dg.AssetCheckExecutionContext, references: References) -> dg.AssetCheckResult:
        intake = context.resources.programme.intake(references.intake)
        locator, own = Locator(intake.version), [ref for ref in references.versions if ref.asset == name]
        rows = [row for ref in own for row in locator.rows(references.cycle, ref, Version(intake.store, ref.id))]
        failed = [row for row in rows if not row["passed"]]
        if stops := any(stops_run(intake.store, ref) for ref in own):
            record_failure(intake, references.cycle, failed)
        problems = {" ".join(filter(None, [row["name"], row["trait"]])): row["message"] for row in failed}
        return dg.AssetCheckResult(
            passed=not failed,
            severity=dg.AssetCheckSeverity.ERROR if stops else dg.AssetCheckSeverity.WARN,
            metadata={"expectations met": f"{len(rows) - len(failed)} of {len(rows)}", **problems},
        )

    return check
