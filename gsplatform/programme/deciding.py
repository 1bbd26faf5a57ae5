"""Record, audit and replay selection decisions."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gsplatform.errors import InputError
from gsplatform.programme.folder import Folder

if TYPE_CHECKING:
    from gsplatform.audit.selecting import Selection
    from gsplatform.audit.verification import Verification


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
        **rule: Any,
    ) -> Selection:
        """Rank a pool of candidates and, unless this is a dry run, record the decision for good."""
        from gsplatform.analyses.pools import Pool
        from gsplatform.analyses.select import ANALYSIS
        from gsplatform.audit.decisions import check_recordable, fresh_work, record_decision
        from gsplatform.audit.selecting import selection_of, state_rule

        if not dry_run:
            check_recordable(self.store, name, reason, supersedes)
        work = fresh_work(self.store, cycle)
        stated = state_rule(work, **rule)
        candidates, pool = Pool(cohort, trial, lines, where, with_checks).find(work, stated.traits[0])
        request = {"rule": stated.model_dump(mode="json"), "pool": pool, "candidates": candidates}
        if dry_run:
            return selection_of(work.cycle, ANALYSIS.version(work, request))
        if not stated.narrows:
            raise InputError("The rule keeps every line. Say how many to keep, with --top N or --discard FRACTION.")
        papers = [Path(lines)] if isinstance(lines, str | Path) else []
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

    def verify(self) -> Verification:
        """Check every stored file against its hash, and say what rests on those that are changed or missing."""
        from gsplatform.audit.verification import verify

        return verify(self.store)
