"""Record, audit and replay selection decisions."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gsplatform.errors import InputError
from gsplatform.programme.folder import Folder

if TYPE_CHECKING:
    import pandas as pd

    from gsplatform.audit.selecting import Selection
    from gsplatform.audit.telling import Audit
    from gsplatform.audit.verification import Verification
    from gsplatform.programme.retraining import Progress
    from gsplatform.steps.work import Work
    from gsplatform.store.versions import Version

TOLERANCE = 1e-6
"""How far a replayed value may be from the recorded one, as a share of the largest of its kind."""


class Deciding(Folder):
    """Part of `Programme`."""

    def select(
        self,
        name: str = "",
        *,
        reason: str = "",
        by: str | None = None,
        supersedes: str | None = None,
        dry_run: bool = False,
        cycle: str | None = None,
        cohort: str | Sequence[str] = (),
        trial: str | Sequence[str] = (),
        lines: str | Path | Sequence[str] | None = None,
        where: str | None = None,
        with_checks: bool = False,
        sheet: str | Path | None = None,
        markers: Sequence[str] = (),
        from_sheet: str | Path | None = None,
        **rule: Any,
    ) -> Selection:
        """Rank a pool of candidates by a rule, and record the decision for good.

        A dry run records nothing, and nor does writing a `sheet` for a meeting. `from_sheet` reads its marks back.
        """
        from gsplatform.analyses.pools import Pool
        from gsplatform.analyses.select import ANALYSIS
        from gsplatform.audit.decisions import check_recordable, fresh_work, record_decision
        from gsplatform.audit.meeting import for_meeting, request_from_sheet
        from gsplatform.audit.selecting import selection_of, state_request

        if recording := not (dry_run or sheet):
            check_recordable(self.store, name, reason, supersedes)
        if markers and not sheet:
            raise InputError("--marker shows calls on a sheet, so it goes with --sheet. To require one, use --allele.")
        work, pool = fresh_work(self.store, cycle), Pool(cohort, trial, lines, where, with_checks)
        if from_sheet is None:
            request = state_request(work, pool, rule, recording=recording, for_meeting=bool(sheet))
        elif pool != Pool() or any(rule.values()):
            raise InputError("A sheet brings its own pool and rule. Leave those options out with --from-sheet.")
        else:
            request = request_from_sheet(work, Path(from_sheet), reissue=bool(sheet))
        if sheet:
            proposal = ANALYSIS.version(work, for_meeting(work, request, markers))
            _write_sheet(work, proposal, Path(sheet))
            return selection_of(work.cycle, proposal)
        if dry_run:
            return selection_of(work.cycle, ANALYSIS.compute(work, request))
        papers = [Path(each) for each in (lines, from_sheet) if isinstance(each, str | Path)]
        decision = record_decision(
            self.store,
            ANALYSIS,
            request,
            name=name,
            reason=reason,
            by=by,
            supersedes=supersedes,
            papers=papers,
            work=work,
        )
        return selection_of(work.cycle, decision.result, name)

    def audit(
        self,
        name: str,
        *,
        line: str | None = None,
        replay: bool = False,
        tolerance: float = TOLERANCE,
        progress: Progress = lambda doing, done: None,
    ) -> Audit:
        """Trace a decision to its raw files, or say why one line was kept or dropped. `replay` recomputes it."""
        from gsplatform.audit.decisions import decision_named
        from gsplatform.programme.auditing import audit

        return audit(decision_named(self.store, name), line, replay, tolerance, progress, at_home=True)

    def export_decision(self, name: str, path: str | Path) -> None:
        """Write a zip file from which a decision can be audited and replayed anywhere."""
        from gsplatform.audit.archive import write_archive
        from gsplatform.audit.decisions import decision_named

        write_archive(decision_named(self.store, name), self.audit(name).to_json(), Path(path))

    @staticmethod
    def audit_archive(
        path: str | Path,
        *,
        line: str | None = None,
        replay: bool = False,
        tolerance: float = TOLERANCE,
        progress: Progress = lambda doing, done: None,
    ) -> Audit:
        """Audit an exported decision. It needs no programme."""
        from gsplatform.audit.archive import opened
        from gsplatform.programme.auditing import audit

        with opened(Path(path)) as decision:
            return audit(decision, line, replay, tolerance, progress, at_home=False)

    def impact(
        self, *, file: str | Path | None = None, trial: str | None = None, cycle: str | None = None
    ) -> pd.DataFrame:
        """List the decisions that rest on a file or a trial, or all, and how each would come out on today's data."""
        from gsplatform.audit.impact import impact

        return impact(self.store, file, trial, cycle)

    def verify(self) -> Verification:
        """Check every stored file against its hash, and say what rests on those that are changed or missing."""
        from gsplatform.audit.verification import verify

        return verify(self.store)


def _write_sheet(work: Work, proposal: Version, path: Path) -> None:
    from gsplatform.audit.meeting import sheet_rows
    from gsplatform.inputs.line_lists import KEEP
    from gsplatform.report.workbook import Sheet, write_workbook

    if path.suffix.lower() != ".xlsx":
        raise InputError(f"The sheet is an Excel workbook. Call it {path.stem}.xlsx.")
    if path.exists():
        raise InputError(f"{path} exists, and may hold a meeting's marks. Choose another name, or delete it.")
    rows, about = sheet_rows(work, proposal)
    candidates = Sheet(list(rows), rows.itertuples(index=False), {KEEP: ["yes", "no"]}, frozen_columns=2)
    write_workbook(path, {"Candidates": candidates, "About": Sheet(["topic", "text"], about)})
