"""Scan markers for association with a trait."""

import sys
from typing import Annotated

import typer
from typer import Context, Option

from gsplatform.cli.common import TABLE, FormatOption
from gsplatform.cli.output import printable, write_frame
from gsplatform.errors import count_of
from gsplatform.programme.programme import Programme

SHOWN = ["trait", "marker", "chromosome", "position", "counted_allele", "effect", "se", "p_value", "q_value"]
app = typer.Typer()


@app.command()
def associate(
    context: Context,
    trait: Annotated[list[str] | None, Option(help="Can be repeated. By default, all.")] = None,
    method: Annotated[str, Option(help="emma, or farmcpu for one marker a gene.")] = "emma",
    components: Annotated[int, Option(help="Principal components to fit beside the kinship.")] = 0,
    min_maf: Annotated[float, Option(help="Do not test markers whose rarer allele is rarer than this.")] = 0.05,
    fdr: Annotated[float, Option(help="The false discovery rate that makes a hit.")] = 0.1,
    top: Annotated[int, Option(min=1, help="How many markers to print for each trait.")] = 10,
    cycle: Annotated[str | None, Option(help="Use the trials up to this one. By default, all.")] = None,
    output_format: FormatOption = TABLE,
) -> None:
    """Test each marker for association, and print the strongest. Table associations gets them all."""
    found = Programme(context.obj).associate(
        trait or (), method=method, components=components, min_maf=min_maf, fdr=fdr, cycle=cycle
    )
    strongest = found.dropna(subset="p_value").sort_values(["trait", "p_value", "marker"]).groupby("trait").head(top)
    write_frame(strongest[[*SHOWN, "marker_r2", "is_hit"]], output_format)
    notes = [
        f"{name}: {count_of(int(rows['is_hit'].sum()), 'hit')} among {rows['p_value'].count():,} markers in "
        f"{rows['n_lines'].max():,} lines, at a false discovery rate of {fdr:g}."
        for name, rows in found.groupby("trait")
    ]
    notes.append(f"Tables associations and association_ld hold this scan as version {found['version'].iloc[0]}.")
    print(printable("\n".join(notes)), file=sys.stderr)
