"""What assets are handed: the programme, and references to versions. Data never pass through Dagster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Self

import dagster as dg

from gsplatform.errors import InputError
from gsplatform.steps.intake import Intake
from gsplatform.steps.work import Work, stops_run
from gsplatform.store.files import identify, read_json, write_json
from gsplatform.store.store import Store, VersionRef

CYCLES = dg.DynamicPartitionsDefinition(name="cycle")
INTAKE_TAG, REBUILD_TAG = "gsplatform/intake", "gsplatform/rebuild"
USER_ERROR = "gsplatform_user_error"


@dataclass(frozen=True)
class References:
    """The versions of one cycle, from its archived inputs down to some asset."""

    intake: str
    cycle: str
    rebuild: bool
    earlier: list[str]
    versions: list[VersionRef] = field(default_factory=list)
    trait: str | None = None
    """What the next op is to work on, where an asset fans out."""

    def with_versions(self, versions: Sequence[VersionRef]) -> Self:
        """Return these and some more."""
        return replace(self, versions=list(dict.fromkeys([*self.versions, *versions])))

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        """Join what several upstream assets pass on."""
        if len({(part.intake, *part.earlier) for part in parts}) > 1:
            raise InputError("The upstream assets were made from different inputs. Materialise the whole cycle.")
        return parts[0].with_versions([ref for part in parts for ref in part.versions])


@dataclass
class ProgrammeResource:
    """Names the programme that the assets work on."""

    folder: Path
    on_step: Callable[[str, str], None] = lambda cycle, step: None
    _intake: Intake | None = None

    @property
    def store(self) -> Store:
        """The programme's store."""
        return Store(self.folder)

    def intake(self, intake_id: str) -> Intake:
        """Return an intake, keeping its tables from step to step."""
        if self._intake is None or self._intake.version.id != intake_id:
            self._intake = Intake(self.store, intake_id)
        return self._intake

    def work(self, references: References) -> Work:
        """Return what a step needs, unless something upstream failed its checks, in whatever run."""
        intake = self.intake(references.intake)
        for ref in references.versions:
            if stops_run(intake.store, ref):
                raise InputError(
                    f"The {ref.asset} of cycle {references.cycle} failed their checks. Mend the inputs first."
                )
        earlier = [result for each in references.earlier if (result := intake.store.result(each))]
        return Work(intake, references.cycle, earlier, references.versions)


@contextmanager
def user_errors() -> Iterator[None]:
    """Fail a step with the user's message in place of a traceback."""
    try:
        yield
    except InputError as error:
        raise dg.Failure(str(error), {USER_ERROR: True}, allow_retries=False) from None


class ReferenceIOManager(dg.IOManager):
    """Keeps each asset's references for the run that made them, and as the latest for runs that start further down."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder / ".dagster" / "references"

    def _paths(self, context: dg.InputContext | dg.OutputContext) -> list[Path]:
        output = context if isinstance(context, dg.OutputContext) else context.upstream_output
        if output and not output.has_asset_key:
            # Workers pass these between the ops of one asset.
            key = identify(output.step_key, output.name, output.mapping_key)
            return [self._folder / context.step_context.run_id / f"{key}.json"]
        key = identify(context.asset_key.path, context.asset_partition_key)
        return [self._folder / context.step_context.run_id / f"{key}.json", self._folder / f"{key}.json"]

    def handle_output(self, context: dg.OutputContext, obj: References) -> None:
        for path in self._paths(context):
            write_json(path, asdict(obj))

    def load_input(self, context: dg.InputContext) -> References:
        for path in self._paths(context):
            if path.exists():
                stored = read_json(path)
                return References(**stored | {"versions": [VersionRef(**ref) for ref in stored["versions"]]})
        raise dg.Failure(f"Materialise {context.asset_key.to_user_string()} for this cycle first.")
