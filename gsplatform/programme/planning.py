"""Plan the next season: what to phenotype and what to cross."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import fields
from functools import partial
from typing import TYPE_CHECKING, Any

from gsplatform.errors import InputError
from gsplatform.programme.folder import Folder

if TYPE_CHECKING:
    import pandas as pd

    from gsplatform.audit.planning import Planned


class Planning(Folder):
    """Part of `Programme`. Given a `name` and a `reason`, a plan is recorded as a decision.

    `cohort`, `trial`, `lines`, `where` and `with_checks` say which lines are the candidates, as for `select`.
    """

    def design(self, budget: int, **options: Any) -> Planned:
        """Choose `budget` lines to phenotype. The options are those of the command."""
        from gsplatform.audit.planning import design_request

        return self._plan("design", partial(design_request, budget=budget), **options)

    def crosses(self, **options: Any) -> Planned:
        """Score crosses and, with `plan`, choose that many to make. docs/crosses.md has the options."""
        from gsplatform.audit.planning import crosses_request

        if options.get("name") and options.get("plan") is None and not options.get("crosses"):
            raise InputError("A decision needs crosses to make. List them, or say how many to plan with --plan N.")
        return self._plan("crosses", crosses_request, **options)

    def validate_design(self, design: str | None = None) -> pd.DataFrame:
        """Compare accuracy at high and low U among a design's lines, now that they have been grown.

        `design` is a decision's name or a version, by default the newest design.
        """
        from gsplatform.analyses.design_validation import ANALYSIS, find_design

        return ANALYSIS.run(self.store, {"design": find_design(self.store, design)}).table("design_validation")

    def _plan(
        self,
        command: str,
        ask: Callable[..., dict[str, Any]],
        *,
        name: str = "",
        reason: str = "",
        by: str | None = None,
        supersedes: str | None = None,
        cycle: str | None = None,
        **options: Any,
    ) -> Planned:
        from gsplatform.analyses.analysis import analysis_named
        from gsplatform.analyses.pools import Pool
        from gsplatform.audit.decisions import check_recordable, fresh_work, record_decision
        from gsplatform.audit.planning import planned

        if recording := bool(name or reason or by or supersedes):
            check_recordable(self.store, name, reason, supersedes)
        work, analysis = fresh_work(self.store, cycle), analysis_named(command)
        pool = Pool(**{each.name: options.pop(each.name) for each in fields(Pool) if each.name in options})
        request = ask(work, pool, **options)
        if not recording:
            return planned(analysis.run(self.store, request, cycle))
        decision = record_decision(
            self.store, analysis, request, name=name, reason=reason, by=by, supersedes=supersedes, work=work
        )
        return planned(decision.result)
