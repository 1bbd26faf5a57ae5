"""The part of the map, the pedigree and lines.csv that a cycle may see, so that later rows change no earlier cycle."""

from collections.abc import Collection, Mapping

import pandas as pd

from gsplatform.markers.parentage import ancestry
from gsplatform.store.digests import frame_digest
from gsplatform.store.files import identify

BACKGROUND = ("map", "pedigree", "line_facts")


def background(
    tables: Mapping[str, pd.DataFrame], lines: Collection[str], markers: Collection[str]
) -> dict[str, pd.DataFrame]:
    """Keep the rows that say something of some lines and markers, in order of name."""
    facts, marker_map = tables["line_facts"][["line", "cohort", "active"]], tables["map"]
    kept = {
        "map": marker_map[marker_map["marker"].isin(markers)],
        "pedigree": ancestry(tables["pedigree"].dropna(subset=["parent1", "parent2"], how="all"), lines),
        "line_facts": facts[facts["line"].isin(lines) & (facts["cohort"].notna() | ~facts["active"])],
    }
    return {name: rows.sort_values(rows.columns[0], ignore_index=True) for name, rows in kept.items()}


def background_digest(
    tables: Mapping[str, pd.DataFrame], lines: Collection[str], markers: Collection[str]
) -> str | None:
    """Hash those rows, if there are any."""
    digests = {name: frame_digest(rows) for name, rows in background(tables, lines, markers).items() if len(rows)}
    return identify(digests) if digests else None
