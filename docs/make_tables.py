"""Write tables.md from schemas/."""

from pathlib import Path

from gsplatform.tables import tables, views


def render() -> str:
    lines = ["# Tables", "", "<!-- Written by make_tables.py from schemas/. -->", "", "Key columns are in bold."]
    for table in (tables() | views()).values():
        meaning = table.meaning + ". This is a view" * table.is_view
        lines += ["", f"## {table.name}", "", f"{meaning}.", "", "| Column | Type | Meaning |", "|---|---|---|"]
        for column in table.columns:
            name = f"**{column.name}**" if column.name in table.key else column.name
            lines.append(f"| {name} | {column.type} | {column.description} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("tables.md").write_text(render(), encoding="utf-8")
