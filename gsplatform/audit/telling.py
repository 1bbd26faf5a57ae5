"""An audit in words. The JSON has every row; this has what a person reads first."""

from collections import Counter
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Any

import pandas as pd

from gsplatform.audit.chain import Rows, as_json
from gsplatform.errors import count_of, some_of
from gsplatform.inputs.text import place

MOST_ROWS, MOST_OF_A_SORT = 40, 8
Facts = dict[str, Any]


@dataclass(frozen=True, repr=False)
class Audit:
    """Print it to read it. `facts` has everything, as plain data."""

    facts: Facts

    def to_json(self) -> str:
        """Return the facts as JSON."""
        return as_json(self.facts)

    def __repr__(self) -> str:
        facts = self.facts
        parts = [_heading(facts), *(_line(facts["line"]) if "line" in facts else _chain(facts))]
        parts += [_replay(facts["replay"])] if "replay" in facts else []
        return "\n\n".join(filter(None, parts))


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if pd.isna(value) else f"{value:.5g}" if isinstance(value, float) else str(value)


def _table(title: str, rows: Rows, names: str, most: int | None = MOST_ROWS) -> str:
    """Lay out some columns under a title, without those that are empty."""
    columns = {name.replace("_", " "): [_cell(row.get(name)) for row in rows[:most]] for name in names.split()}
    shown = [[name, *cells] for name, cells in columns.items() if any(cells)]
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in shown]
    lines = ["  " + "  ".join(cells).rstrip() for cells in zip(*padded, strict=True)]
    rest = [f"  and {len(rows) - most:,} more, in --format json"] if most and len(rows) > most else []
    return "\n".join([title, *lines, *rest]) if rows else ""


def _list(title: str, items: list[str]) -> str:
    return "\n  ".join([title, *items]) if items else ""


def _placed(rows: Rows) -> Rows:
    def where(row: Facts) -> str | None:
        return row["source_file"] and place(row["source_file"], row.get("source_sheet"), row["source_row"])

    return [row | {"where": where(row)} for row in rows]


def _heading(facts: Facts) -> str:
    account = f" (account {facts['login']})" * (facts["login"] != facts["decided_by"])
    said = {
        "Superseded by": facts.get("superseded_by"),
        "Supersedes": facts["supersedes"],
        "Decided": f"{facts['decided_at'][:16].replace('T', ' ')} UTC, by {facts['decided_by']}{account}",
        "Reason": facts["reason"],
        "Pool": facts["pool"],
        "Rule": facts["rule"],
        "Results": f"cycle {facts['cycle']}, snapshot {facts['snapshot']}",
        "Journal": f"entry {facts['entry_number']}, hash {facts['entry_hash']}",
    }
    lines = [f"{label}: {text}" for label, text in said.items() if text] + [f"Note: {n}" for n in facts["notes"]]
    return _list(f"{facts['decision']}: {facts['n_selected']:,} of {facts['n_candidates']:,} lines kept", lines)


def _chain(facts: Facts) -> list[str]:
    lines, checks = facts["lines"], facts["checks"]
    shown = "rank line family value reliability outcome"
    dropped = Counter(row["outcome"] for row in lines if not row["selected"] and row["outcome"])
    failed = [f"{row['cycle']} {row['asset']}: {row['message']}" for row in checks if not row["passed"]]
    own = [row for row in facts["versions"] if row["cycle"] == facts["cycle"]]
    papers = [{"source_file": name, "sha256": sha256} for name, sha256 in facts["papers"].items()]
    settings = [line for line in facts["settings"].splitlines() if line.strip() and not line.lstrip().startswith("#")]
    trials = "trait cycle trial n_plots heritability heritability_borrowed verdict excluded_reason"
    later = (
        "trait cycle trial n_selected n_rest selected_mean rest_mean check_mean lead_over_rest lead_se predicted_lead"
    )
    return [
        _table("Kept", [row for row in lines if row["selected"]], shown, None),
        _table("Dropped", [{"lines": count, "outcome": why} for why, count in dropped.most_common()], "lines outcome"),
        _table("In later trials", facts.get("later_trials", []), later),
        _table("Models", facts["models"], "trait cycle method status n_lines n_markers model_version reason"),
        _table("Trials behind the BLUEs", facts["trials"], trials),
        *(
            _table(f"Set aside: {topic}", _placed(list(rows)), "kind cycle trait subject where reason", MOST_OF_A_SORT)
            for topic, rows in groupby(facts["exclusions"], itemgetter("topic"))
        ),
        _table("Ruled by people", [_ruling(entry) for entry in facts["rulings"]], "date user what reason"),
        "\n  ".join([f"Checks: {len(checks) - len(failed):,} of {len(checks):,} passed", *failed[:MOST_ROWS]]),
        _table(
            f"Versions of {facts['cycle']}, with {len(facts['versions']) - len(own):,} of earlier cycles behind them",
            own,
            "trait asset version code_version",
        ),
        _table("Raw files", [*facts["files"], *papers], "source_file sha256", None),
        _list("Settings", settings),
        _list("Seeds", [f"{name}: {seed}" for name, seed in facts["seeds"].items()]),
        _list("Software", [", ".join(f"{name} {version}" for name, version in facts["software"].items())]),
    ]


def _ruling(entry: Facts) -> Facts:
    ruled = entry.get("overruling", {})
    what = " ".join(str(ruled[key]) for key in ("action", "cycle", "trait", "trial") if ruled.get(key))
    return entry | {
        "date": entry["time"][:10],
        "what": what or f"{entry['event']}: {some_of(entry.get('removed', ()))}",
    }


def _line(line: Facts) -> list[str]:
    said = []
    if line["rank"] is not None:
        family = f", and {line['family_rank']} in family {line['family']}" if line["family_rank"] else ""
        said.append(f"Rank: {line['rank']:,} of {line['n_ranked']:,}{family}")
    if line["value"] is not None:
        reliability = "" if line["reliability"] is None else f", at a reliability of {line['reliability']:.2f}"
        said.append(f"Value: {line['value']:.5g}{reliability}")
    if line["margin"] is not None:
        other = "the first line below the cut" if line["selected"] and not line["by_hand"] else "the last line kept"
        way = "better" if line["margin"] >= 0 else "worse"
        said.append(f"Margin: {abs(line['margin']):.4g} {way} than {line['margin_over']}, {other}")
    fate = "was kept" if line["selected"] else "was dropped" if line["candidate"] else "was no candidate"
    verdict = ": ".join(filter(None, [f"{line['line']} {fate}", line["outcome"]]))
    plot = "trait cycle trial plot rep value where excluded_reason"
    relative = "trait line weight kinship gebv blue n_trials"
    plots = _table("Its own plots", _placed(line["plots"]), plot, None)
    return [
        "\n  ".join([verdict, *said]),
        _table(
            "Its predictions",
            line["predictions"],
            "trait gebv gebv_additive predicted se reliability reliability_in_family in_training",
        ),
        plots or "It had no plots of these traits.",
        _table("Its samples", _placed(line["samples"]), "name call_rate where excluded_reason") or "It had no sample.",
        _table("The training lines that weighed most", line["relatives"], relative, None),
    ]


def _replay(replay: Facts) -> str:
    gap, tolerance = replay["largest_difference"], replay["tolerance"]
    values = f"the largest relative difference is {gap:.2g}, and the tolerance {tolerance:g}"
    moves = [
        f"{count_of(len(replay[key]), 'line')} {way} ({some_of(replay[key], 20)})"
        for key, way in (("lines_in", "in"), ("lines_out", "out"))
        if replay[key]
    ]
    lines = [
        f"Values: {'the same' if replay['same_values'] else 'different'}; "
        + (values if gap < float("inf") else "some that one run has, the other lacks"),
        f"List: {'; '.join(moves) or 'the same'}",
        f"Code: {'changed: ' + '; '.join(replay['code_changes']) if replay['code_changed'] else 'unchanged'}",
    ]
    return _list(f"Replay from the archived raw files: {'the same' if replay['same'] else 'DIFFERENT'}", lines)
