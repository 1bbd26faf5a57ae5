"""What a run read, matched, set aside and predicted, counted in the warehouse."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gsplatform.errors import count_of, some_of
from gsplatform.inputs.text import place
from gsplatform.programme.alerts import NEWEST, Alerts, read_alerts
from gsplatform.steps.plan import Plan
from gsplatform.store.query import read_only

Ask = Callable[[str], list[tuple[Any, ...]]]
MOST_EXAMPLES = 3
SERIOUS = {"gross value", "out of range", "trial set aside", "likely slip of unit"}


@dataclass(frozen=True)
class RunSummary:
    """The outcome of a run. Printed, it is the summary that the command line shows."""

    remade: dict[str, str]
    """Why each cycle that was not current was remade."""
    sections: dict[str, list[str]]
    alerts: Alerts
    """True if a trial is in quarantine or a model is held."""
    report: Path

    def __str__(self) -> str:
        head = [f"Cycle {cycle} was computed: {reason}." for cycle, reason in self.remade.items()]
        parts = ["\n".join(head or ["Every cycle is up to date. Nothing was recomputed."])]
        parts += ["\n  ".join([title, *lines]) for title, lines in self.sections.items() if lines]
        return "\n\n".join(filter(None, [*parts, str(self.alerts), f"The report is {self.report}"]))


def summarise(plan: Plan, report: Path) -> RunSummary:
    """Describe the results of a plan that was carried out."""
    with read_only(plan.store) as connection:

        def ask(sql: str) -> list[tuple[Any, ...]]:
            return connection.execute(sql).fetchall()

        sections = {
            "Read": _read(ask),
            "Matched": _matched(ask),
            "Set aside (table findings has them all)": _findings(ask, "excluded"),
            "Worth a look (tables checks and findings)": _warnings(ask),
            "Predicted": _predicted(ask),
            "Forward validation (last cycle's model on the new lines)": _validation(ask),
        }
    remade = {each.cycle: each.reason for each in plan.cycles if each.state != "current"}
    return RunSummary(remade, sections, read_alerts(plan.store), report)


def _balance(what: str, read: int, used: int) -> str:
    return f"{what}: {used:,} used, {read - used:,} set aside"


def _read(ask: Ask) -> list[str]:
    counts = "count(*), count(*) FILTER (excluded_reason IS NULL)"
    ((read, used, trials, traits),) = ask(
        f"SELECT {counts}, count(DISTINCT (cycle, trial)), count(DISTINCT trait) FROM phenotypes"
    )
    what = f"{count_of(read, 'value')} of {count_of(traits, 'trait')} in {count_of(trials, 'trial')}"
    lines = [_balance(what, read, used)]
    ((read, used, markers),) = ask(f"SELECT {counts}, (SELECT count(*) FROM markers) FROM samples")
    if read:
        lines.append(_balance(f"{count_of(read, 'sample')} at {count_of(markers, 'marker')}", read, used))
    ((repeated, median, most),) = ask(
        "SELECT count(*), median(disagreement), max(disagreement) FROM lines WHERE n_samples > 1"
    )
    if repeated:
        differ = "" if most is None else f"; copies differ at a median of {median:.1%} of calls, at most {most:.1%}"
        lines.append(f"{count_of(repeated, 'name')} genotyped more than once{differ} (see lines.disagreement)")
    return lines


def _matched(ask: Ask) -> list[str]:
    tested = "line IN (SELECT line FROM phenotypes WHERE line IS NOT NULL)"
    ((both, candidates),) = ask(
        f"SELECT count(*) FILTER ({tested}), count(*) FILTER (NOT {tested}) FROM lines WHERE genotyped"
    )
    lines = [f"{count_of(both, 'line')} with plots and a genotype, and {candidates:,} with a genotype only"]
    if unmatched := [name for (name,) in ask(f"SELECT line FROM lines WHERE {tested} AND NOT genotyped ORDER BY line")]:
        lines.append(f"{len(unmatched):,} with plots but no usable genotype: {some_of(unmatched, 4)}")
        lines += ["`gsplatform names` suggests partners among the genotyped lines"] * bool(both + candidates)
    merges = ask(
        "SELECT source_file, reason FROM findings WHERE topic = 'merged batch' AND severity = 'note' ORDER BY 1"
    )
    lines += [f"{file}: {reason}" for file, reason in merges]
    return lines


def _findings(ask: Ask, severity: str) -> list[str]:
    """Give each topic a line, and up to a few examples with their files and rows."""
    groups = ask(
        f"""SELECT kind, topic, count(*), list(
                (subject, reason, trait, value, source_file, source_sheet, source_row)
                ORDER BY -abs(value), source_file, source_row, subject, trait
            )[:{MOST_EXAMPLES}]
            FROM findings LEFT JOIN cycles USING (cycle)
            WHERE severity = '{severity}' AND (kind, topic) <> ('plot', 'trial set aside')
                AND topic NOT IN ('quarantined', 'doubtful trial')
                AND (kind NOT IN ('line', 'trait') OR cycle IS NULL OR cycle = {NEWEST})
            GROUP BY kind, topic ORDER BY kind, topic"""
    )
    lines = []
    for kind, topic, count, examples in groups:
        shown = examples if count <= MOST_EXAMPLES or topic in SERIOUS else examples[:1]
        lines.append(f"{topic}: {count_of(count, kind)}" + ", such as" * (count > len(shown)))
        for subject, reason, trait, value, file, sheet, row in shown:
            measured = f"{trait} {value:,.10g}" if kind == "plot" and value is not None else trait
            what = ", ".join(dict.fromkeys(filter(None, [subject, measured])))
            example = f"{place(file, sheet, row)} ({what})" if file and file != subject else what
            lines.append("  " + ": ".join(filter(None, [example, reason.removeprefix(topic).lstrip(":; ")])))
    return lines


def _warnings(ask: Ask) -> list[str]:
    # The checks left out say what other lines of the summary say already.
    checks = ask(
        f"""SELECT list(DISTINCT cycle ORDER BY cycle), list(DISTINCT trait ORDER BY trait),
                arg_max(message, (cycle_number, trait))
            FROM checks JOIN cycles USING (cycle)
            WHERE NOT passed AND name NOT IN ('plausible_values', 'call_rate', 'repeat_samples')
                AND asset NOT IN ('gate', 'promotion') AND severity = 'warning'
                AND (cycle = {NEWEST} OR asset = 'phenotypes')
            GROUP BY asset, name ORDER BY asset, name"""
    )
    lines = [f"{some_of([*cycles, *filter(None, traits)])}: {message}" for cycles, traits, message in checks]
    return [*lines, *_findings(ask, "warning")]


def _predicted(ask: Ask) -> list[str]:
    rows = ask(
        f"""SELECT cycle, trait, count(*), n_lines, n_markers, avg(reliability), (SELECT count(*) FROM markers)
            FROM predictions JOIN (SELECT DISTINCT model_version, n_lines, n_markers FROM models) USING (model_version)
            WHERE cycle = {NEWEST}
            GROUP BY cycle, trait, n_lines, n_markers ORDER BY trait"""
    )
    imputed = ask(
        f"""SELECT imputation, avg(imputation_rmse), avg(imputation_error), avg(commonest_call_error) FROM models
            WHERE cycle = {NEWEST} AND imputation_rmse IS NOT NULL GROUP BY imputation"""
    )
    lines = [
        f"{trait} in {cycle}: {count:,} lines at a mean reliability of {reliability:.2f}, "
        f"trained on {trained:,} lines and {markers:,} markers ({read - markers:,} filtered out)"
        for cycle, trait, count, trained, markers, reliability, read in rows
    ]
    return lines + [
        f"imputation by {method}: root mean square error {rmse:.2f} on masked calls"
        + ("" if error is None else f"; {error:.1%} were wrong, against {baseline:.1%} for the commonest call")
        for method, rmse, error, baseline in imputed
    ]


def _validation(ask: Ask) -> list[str]:
    rows = ask(
        """SELECT trait, string_agg(
               format('{:.2f} in {} ({:,} lines)', predictive_ability, cycle, n_lines), ', ' ORDER BY cycle_number
           )
           FROM validation JOIN cycles USING (cycle) WHERE scheme = 'forward' GROUP BY trait ORDER BY trait"""
    )
    return [f"{trait}: predictive ability {scores}" for trait, scores in rows]
