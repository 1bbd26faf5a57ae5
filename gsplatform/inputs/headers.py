"""The headers that breeders' files usually have."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

# In order of preference, as `plain` leaves them.
USUAL: dict[str, list[str]] = {
    role: headers.split()
    for role, headers in {
        "line": "line linename germplasmname accessionname accession genotypename genotype gen geno genoid variety "
        "cultivar clone hybrid taxa entryname designation germplasm seedname subjectname lineid "
        "genotypeid gid name entry id",
        "trial": "trial trialname studyname study experiment expt trialcode trialid studydbid fieldname",
        "environment": "environment env",
        "cycle": "cycle studyyear year harvestyear trialyear season",
        "location": "location locationname loc site station",
        "plot": "plot plotnumber plotno plotnum plotid plotname observationunitname observationunitdbid",
        "check": "check ischeck isacontrol iscontrol control entrytype linetype type",
        "rep": "rep replicate replication repnumber repno",
        "block": "block blocknumber blockno iblock incompleteblock blk",
        "row": "row rownumber rowno fieldrow",
        "col": "col column colnumber columnnumber colno fieldcolumn range rangenumber",
        "trait": "trait traitname observationvariablename variable",
        "value": "value traitvalue",
        "se": "se stderror stderr standarderror",
        "time": "timestamp observationtimestamp date",
    }.items()
}
MARKER = ["marker", "markername", "markerid", "rs", "rsid", "snp", "snpid", "snpname", "locus", "mkr"]
CHROMOSOME = ["chromosome", "chrom", "chr", "linkagegroup", "lg"]
POSITION = ["position", "pos", "bp", "chrompos", "mbp", "mb"]
CENTIMORGANS = ["cm", "centimorgans", "centimorgan", "cmpos", "poscm", "positioncm", "geneticposition"]
CHECK_WORDS = {"1", "true", "t", "yes", "y", "x", "check", "chk", "ck", "control", "standard"}
UNIT = r"[^\W\d]+/\w+|%|[cm]?m|[km]?g|t|lbs?|in|pp[mb]|days|\d-\d+"
BOOKKEEPING = re.compile(
    r"|x|.*dbid|(entry|line|seed|tray|plant|plot)(no|number|code|id|row|order|width|length)|(row|col)blk|fieldsize"
    r"|number|order|index|fold|cohort|generation|family|stage|latitude|longitude|elevation|yor|gennew|notes?"
)


def plain(header: str) -> str:
    """Drop letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", header.casefold())


def trait_key(header: str) -> str:
    """Drop letter case and spacing, but not signs such as % that tell traits apart."""
    return re.sub(r"[\s_.]+", "", header.casefold())


def trait_name(header: str) -> str:
    """Name a trait after its header: `Yield|LSU_01:0000138` is `yield`."""
    words = " ".join(part for part in header.split("|") if not re.fullmatch(r"\s*\w+:\d+\s*", part))
    return re.sub(r"[\W_]+", "_", words.casefold()).strip("_") or "trait"


def unit_in(header: str) -> str | None:
    """Find a unit as in `Yield (kg/ha)`, `Height [cm]` or `Grain yield - kg/ha|CO_321:0001218`."""
    found = re.search(rf"(?:[(\[]| - )\s*({UNIT})\s*(?:[)\]|]|$)", header, re.IGNORECASE)
    return found[1] if found else None


def find_column(headers: Sequence[str], wanted: Iterable[str]) -> int | None:
    """Return the position of the first of the wanted headers that is present."""
    present = [plain(header) for header in headers]
    return next((present.index(name) for name in map(plain, wanted) if name in present), None)


def find_roles(headers: Sequence[str], stated: Mapping[Any, Sequence[str]]) -> dict[str, int]:
    """Give each role its column: a stated header first, then a usual one. An empty list turns a role off."""
    roles = {role: at for role, names in stated.items() if (at := find_column(headers, names)) is not None}
    free = ["" if at in roles.values() else header for at, header in enumerate(headers)]
    for role, names in USUAL.items():
        if role not in roles and stated.get(role, True) and (at := find_column(free, names)) is not None:
            roles[role] = at
    if not {"trait", "value"} <= roles.keys():
        roles = {role: at for role, at in roles.items() if role not in ("trait", "value")}
    # In the Field Book app's exports, location is where the phone was.
    if "location" not in stated and {"person", "timestamp", "trait"} <= set(map(plain, headers)):
        roles.pop("location", None)
    return roles


def is_bookkeeping(header: str) -> bool:
    """Tell whether a column of numbers is an identifier or the like, rather than a trait."""
    name = plain(header)
    return bool(BOOKKEEPING.fullmatch(name)) or any(name in names for role, names in USUAL.items() if role != "value")
