"""What a run read, matched, set aside and predicted, counted in the warehouse."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from gsplatform.errors import some_of
from gsplatform.inputs.text import place
from gsplatform.steps.plan import Plan
from gsplatform.store.query import read_only

Ask = Callable[[str], list[tuple[Any, ...]]]
NEWEST = "(SELECT arg_max(cycle, cycle_number) FROM cycles)"


@dataclass(frozen=True)
class RunSummary:
    """The outcome of a run. Printed, it is the summary that the command line shows."""

    remade: dict[str, str]
    """Why each cycle that was not current was remade."""
    sections: dict[str, list[str]]

    def __str__(self) -> str:
        head = [f"Cycle {cycle} was computed: {reason}." for cycle, reason in self.remade.items()]
        parts = ["\n".join(head or ["Every cycle is up to date. Nothing was recomputed."])]
        parts += ["\n  ".join([title, *lines]) for title, lines in self.sections.items() if lines]
        return "\n\n".join(parts)


def summarise(plan: Plan) -> RunSummary:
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
    return RunSummary({each.cycle: each.reason for each in plan.cycles if each.state != "current"}, sections)


def _balance(read: int, used: int, what: str) -> str:
    return f"{read:,} {what}: {used:,} used, {read - used:,} set aside"


def _read(ask: Ask) -> list[str]:
    used = "count(*), count(*) FILTER (excluded_reason IS NULL)"
    ((values, values_used, trials, traits),) = ask(
        f"SELECT {used}, count(DISTINCT (cycle, trial)), count(DISTINCT trait) FROM phenotypes"
    )
    lines = [
        _balance(
            values,
            values_used,
            f"values of {traits} trait{'s' * (traits != 1)} in {trials:,} trial{'s' * (trials != 1)}",
        )
    ]
    ((samples, samples_used),) = ask(f"SELECT {used} FROM samples")
    ((markers, repeated, median),) = ask(
        "SELECT (SELECT count(*) FROM markers), count(*), median(disagreement) FROM lines WHERE n_samples > 1"
    )
    if samples:
        lines.append(_balance(samples, samples_used, f"samples at {markers:,} markers"))
    if repeated:
        differ = f"; their copies differ at a median of {median:.1%} of calls" if median is not None else ""
        lines.append(f"{repeated:,} names were genotyped more than once{differ} (column disagreement of table lines)")
    return lines


def _matched(ask: Ask) -> list[str]:
    tested = "line IN (SELECT line FROM phenotypes WHERE line IS NOT NULL)"
    ((both, candidates),) = ask(
        f"SELECT count(*) FILTER ({tested}), count(*) FILTER (NOT {tested}) FROM lines WHERE genotyped"
    )
    lines = [f"{both:,} lines have plots and a genotype, and {candidates:,} have a genotype only"]
    if unmatched := [name for (name,) in ask(f"SELECT line FROM lines WHERE {tested} AND NOT genotyped ORDER BY line")]:
        lines.append(f"{len(unmatched):,} have plots but no usable genotype: {some_of(unmatched, 4)}")
    return lines


def _findings(ask: Ask, severity: str) -> list[str]:
    groups = ask(
        f"""SELECT kind, topic, count(*), first(
                (subject, reason, trait, value, source_file, source_row) ORDER BY -abs(value), source_file, source_row, subject)
            FROM findings WHERE severity = '{severity}' GROUP BY ALL ORDER BY ALL"""
    )
    lines = []
    for kind, topic, count, (subject, reason, trait, value, file, row) in groups:
        what = ", ".join(
            filter(None, [subject, f"{trait} {value:,.10g}" if kind == "plot" and value is not None else trait])
        )
        example = f"{place(file, row=row)} ({what})" if file and file != subject else what
        detail = reason.removeprefix(topic).lstrip(":; ")
        lines.append(
            f"{topic}: {count:,} {kind}{'s, such as' if count > 1 else ','} {example}"
            + (f": {detail}" if detail else "")
        )
    return lines


def _warnings(ask: Ask) -> list[str]:
    # These checks say what the lines about findings say already.
    checks = ask(
        """SELECT arg_max(cycle, cycle_number), list(DISTINCT trait ORDER BY trait), arg_max(message, (cycle_number, trait))
           FROM checks JOIN cycles USING (cycle)
           WHERE NOT passed AND name NOT IN ('plausible_values', 'call_rate', 'repeat_samples')
             AND (cycle = """
        + NEWEST
        + """ OR asset = 'phenotypes')
           GROUP BY asset, name ORDER BY asset, name"""
    )
    lines = [f"{some_of([cycle, *filter(None, traits)])}: {message}" for cycle, traits, message in checks]
    return [*lines, *_findings(ask, "warning")]


def _predicted(ask: Ask) -> list[str]:
    rows = ask(
        f"""SELECT cycle, trait, count(*), any_value(n_lines), any_value(n_markers), avg(reliability),
                (SELECT count(*) FROM markers)
            FROM predictions JOIN models USING (cycle, trait, model_version) WHERE cycle = {NEWEST} GROUP BY ALL ORDER BY trait"""
    )
    return [
        f"{trait} in {cycle}: {count:,} lines at a mean reliability of {reliability:.2f}, "
        f"trained on {lines:,} lines and {markers:,} markers ({read - markers:,} filtered out)"
        for cycle, trait, count, lines, markers, reliability, read in rows
    ]


def _validation(ask: Ask) -> list[str]:
    rows = ask(
        """SELECT trait, string_agg(format('{:.2f} in {}', predictive_ability, cycle), ', ' ORDER BY cycle_number)
           FROM validation JOIN cycles USING (cycle) WHERE scheme = 'forward' GROUP BY trait ORDER BY trait"""
    )
    return [f"{trait}: predictive ability {scores}" for trait, scores in rows]
