"""From names as typed to lines. Nothing is merged on a guess."""

import re
import unicodedata
from dataclasses import dataclass, field

import pandas as pd

from gsplatform.errors import InputError
from gsplatform.inputs.headers import CHECK_WORDS, USUAL, find_column
from gsplatform.inputs.settings import SETTINGS_FILE, Rename
from gsplatform.inputs.table import find_header, table_under
from gsplatform.inputs.text import Source, read_sheets

ALIAS_HEADERS = ["alias", "synonym", "sample", "from", "old", "oldname", "name"]
LINE_FACTS = ["cohort", "family", "stage"]


@dataclass(frozen=True)
class Names:
    """The user's own statements of which names are one line."""

    aliases: dict[str, str] = field(default_factory=dict)
    rules: list[Rename] = field(default_factory=list)

    def line(self, name: str) -> str:
        """Return the line of a name: by its alias if it has one, else by the pattern rules and then aliases."""
        # macOS and Windows write one accented letter with different code points.
        name = unicodedata.normalize("NFC", name)
        if name not in self.aliases:
            for rule in self.rules:
                try:
                    name = rule.pattern.sub(rule.to, name)
                except (re.error, IndexError) as error:
                    raise InputError(f"{SETTINGS_FILE}: the [[rename]] to '{rule.to}' is wrong: {error}.") from None
        return self.aliases.get(name, name)

    def lines(self, names: pd.Series) -> pd.Series:
        """Return the line of each name."""
        return names.map({name: self.line(name) for name in names.unique()}).astype("str")


def read_aliases(source: Source) -> dict[str, str]:
    """Read the columns alias and line, in that order if there is no header. Chains are followed."""
    sheet = read_sheets(source)[0]
    at = find_header(sheet, lambda row: find_column(row, [*ALIAS_HEADERS, *USUAL["line"]]) is not None)
    table = table_under(sheet, -1, ["alias", "line"]) if at is None else table_under(sheet, at)
    alias_at = find_column(table.headers, ALIAS_HEADERS)
    line_at = find_column(
        ["" if at == alias_at else name for at, name in enumerate(table.headers)], ["to", "new", *USUAL["line"]]
    )
    if alias_at is None or line_at is None:
        raise InputError(f"{source.name} needs the columns alias and line.")
    alias, line = (table.cells[column].str.normalize("NFC") for column in (alias_at, line_at))
    table.refuse(alias == "", "the alias is missing. Fill it in, or delete the row.")
    # `gsplatform names` leaves the line empty where it has no suggestion.
    pending = (line == "") | (alias == table.headers[alias_at])
    alias, line = alias[~pending], line[~pending]
    table.refuse(
        line != line.groupby(alias).transform("first"),
        "{cell} is already an alias of another line. Keep one of the two rows.",
        alias,
    )
    direct = {name: target for name, target in zip(alias, line, strict=True) if name != target}
    resolved = {}
    for name in direct:
        chain = [name]
        while chain[-1] in direct:
            if direct[chain[-1]] in chain:
                raise InputError(f"{source.name}: the aliases {' -> '.join(chain)} go round in a loop. Delete one.")
            chain.append(direct[chain[-1]])
        resolved[name] = chain[-1]
    return resolved


def read_line_facts(source: Source | None, names: Names) -> pd.DataFrame:
    """Read lines.csv: line, and any of cohort, family, stage, check and active."""
    facts = pd.DataFrame(columns=["line", *LINE_FACTS, "check", "active"], dtype="str")
    if source is not None:
        sheet = read_sheets(source)[0]
        at = find_header(sheet, lambda row: find_column(row, USUAL["line"]) is not None)
        if at is None:
            raise InputError(f"{source.name} needs a column called line.")
        table = table_under(sheet, at)
        columns = {name: find_column(table.headers, USUAL.get(name, [name])) for name in facts}
        facts = pd.DataFrame({name: "" if at is None else table.cells[at] for name, at in columns.items()})
        facts = facts.assign(line=names.lines(facts["line"])).drop_duplicates()
        table.refuse(facts["line"].duplicated(), "{cell} is listed twice. Keep one row.", facts["line"])
    return (
        facts[["line", *LINE_FACTS]]
        .replace("", None)
        .astype("str")
        .assign(
            is_check=facts["check"].str.casefold().isin(CHECK_WORDS),
            active=~facts["active"].str.casefold().isin(["0", "false", "f", "no", "n"]),
        )
    )
