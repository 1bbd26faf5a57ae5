"""The compiled inner loops of the VCF reader: from the bytes of its rows to dosages."""

# mypy: disable-error-code="untyped-decorator"
import numpy as np

from gsplatform.arrays import AnyArray
from gsplatform.compiled import njit, prange
from gsplatform.markers.genotypes import MISSING

TAB, COLON, POINT, SLASH, BAR, ZERO, ONE, NINE, MINUS, PLUS, LOWER_E, UPPER_E = b"\t:./|019-+eE"
NEWLINE, RETURN, SPACE, COMMA, G, T, D, S = b"\n\r ,GTDS"
FINE, WRONG_COUNT, NOT_A_CALL, WRONG_PLOIDY = range(4)
SITE, MULTI_ALLELIC, NO_SAMPLES = range(3)
FIXED_COLUMNS, NAMING_COLUMNS = 9, 5
STRIDE = 128


@njit(cache=True)
def _row_end(text: AnyArray, at: int) -> int:
    while at + STRIDE <= len(text):
        # A loop with no early exit becomes vector instructions.
        stretch, found = text[at : at + STRIDE], False
        for offset in range(STRIDE):
            found |= stretch[offset] == NEWLINE
        if found:
            break
        at += STRIDE
    while at < len(text) and text[at] != NEWLINE:
        at += 1
    return at


@njit(cache=True)
def _place(layout: AnyArray, first: int, second: int) -> int:
    """Return which of the keys in FORMAT has these two letters, or -1."""
    place, start = 0, 0
    for at in range(len(layout) + 1):
        if at == len(layout) or layout[at] == COLON:
            if at - start == 2 and layout[start] == first and layout[start + 1] == second:
                return place
            place, start = place + 1, at + 1
    return -1


@njit(cache=True)
def split_rows(text: AnyArray, names: AnyArray) -> tuple[AnyArray, int, int]:
    """Describe each row that is not blank: its samples' start and end, places of GT and DS, kind and number.

    The columns from CHROM to ALT are copied to `names`, each with its tab. Their length is returned too, and the
    number of all rows.
    """
    rows, tabs = np.empty((64, 6), np.int64), np.empty(FIXED_COLUMNS, np.int64)
    start, used, found, number = 0, 0, 0, 0
    while start < len(text):
        end = following = _row_end(text, start)
        while end > start and (text[end - 1] == RETURN or text[end - 1] == TAB or text[end - 1] == SPACE):
            end -= 1
        at, column, kind = start, 0, SITE
        while at < end and column < FIXED_COLUMNS:
            if text[at] == TAB:
                tabs[column], column = at, column + 1
            elif text[at] == COMMA and column == NAMING_COLUMNS - 1:
                kind = MULTI_ALLELIC
            at += 1
        number += 1
        if end > start:
            if found == len(rows):
                rows = np.concatenate((rows, rows))
            row, found = rows[found], found + 1
            row[0], row[1], row[4], row[5] = at, end, kind if column == FIXED_COLUMNS else NO_SAMPLES, number
            if column < FIXED_COLUMNS:
                break
            layout = text[tabs[-2] + 1 : tabs[-1]]
            row[2], row[3] = _place(layout, G, T), _place(layout, D, S)
            for source in range(start, tabs[NAMING_COLUMNS - 1] + 1):
                names[used], used = text[source], used + 1
        start = following + 1
    return rows[:found], used, number


@njit(cache=True)
def pack(calls: AnyArray, width: int) -> AnyArray:
    """Return diploid calls, sites by samples, as `packed_calls` describes."""
    packed, codes = np.empty((len(calls), width), np.uint8), np.zeros(4 * width, np.uint8)
    fours = codes.view(np.uint32)
    for site in range(len(calls)):
        row, target = calls[site], packed[site]
        for sample in range(len(row)):
            codes[sample] = 1 if row[sample] < 0 else 0 if row[sample] == 2 else 3 - row[sample]
        for at in range(width):
            target[at] = fours[at] | fours[at] >> 6 | fours[at] >> 12 | fours[at] >> 18
    return packed


@njit(cache=True)
def _plain_diploid(text: AnyArray, calls: AnyArray) -> bool:
    """Read cells that are all like 0/1 or ./., with no branch. Return whether they all were."""
    odd = False
    for sample in range(len(calls)):
        first, joint, second = text[4 * sample], text[4 * sample + 1], text[4 * sample + 2]
        called = ((first == ZERO) | (first == ONE)) & ((second == ZERO) | (second == ONE))
        calls[sample] = first + second - 2 * ZERO if called else MISSING
        odd |= not (((joint == SLASH) | (joint == BAR)) & (called | ((first == POINT) & (second == POINT))))
    for sample in range(len(calls) - 1):
        odd |= text[4 * sample + 3] != TAB
    return not odd


@njit(cache=True)
def _genotype(text: AnyArray, start: int, end: int, ploidy: int) -> tuple[int, int]:
    """Return the dosage of one GT value, and any fault. A haploid call is a homozygote."""
    # From VCF 4.4, a phasing mark can come before the first allele too.
    if start < end and (text[start] == SLASH or text[start] == BAR):
        start += 1
    if (end - start) % 2 == 0:
        return MISSING, NOT_A_CALL if end > start else FINE
    dosage, unknown = 0, False
    for at in range(start, end, 2):
        if text[at] not in (ZERO, ONE, POINT) or (at + 1 < end and text[at + 1] not in (SLASH, BAR)):
            return MISSING, NOT_A_CALL
        dosage, unknown = dosage + (text[at] == ONE), unknown or text[at] == POINT
    alleles = (end - start + 1) // 2
    if unknown or alleles not in (1, ploidy):
        return MISSING, FINE if unknown else WRONG_PLOIDY
    return dosage * ploidy // alleles, FINE


@njit(cache=True)
def _number(text: AnyArray, start: int, end: int) -> float:
    """Return a DS value: NaN if missing, and infinity if it is no number."""
    if start == end or (end - start == 1 and text[start] == POINT):
        return np.nan
    sign = -1.0 if text[start] == MINUS else 1.0
    digits, places, at, past_point = 0.0, 0, start + (sign < 0), False
    while at < end and (ZERO <= text[at] <= NINE or (text[at] == POINT and not past_point)):
        if text[at] == POINT:
            past_point = True
        else:
            digits, places = 10 * digits + (text[at] - ZERO), places + past_point
        at += 1
    if at + 1 < end and text[at] in (LOWER_E, UPPER_E):
        direction, exponent = 1 if text[at + 1] == MINUS else -1, 0
        at += 1 + (text[at + 1] in (MINUS, PLUS))
        while at < end and ZERO <= text[at] <= NINE and exponent < 1000:
            exponent, at = 10 * exponent + text[at] - ZERO, at + 1
        places += direction * exponent
    return sign * digits / 10.0**places if at == end else np.inf


@njit(cache=True)
def _site(
    text: AnyArray, genotype_at: int, dosage_at: int, ploidy: int, calls: AnyArray, dosages: AnyArray
) -> tuple[int, int]:
    """Read one site's cells. Return any fault, and the sample at which it is."""
    at = 0
    for sample in range(len(calls)):
        if at > len(text):
            return WRONG_COUNT, sample
        calls[sample], field = MISSING, 0
        while True:
            start = at
            while at < len(text) and text[at] != TAB and text[at] != COLON:
                at += 1
            if field == genotype_at:
                calls[sample], fault = _genotype(text, start, at, ploidy)
                if fault:
                    return fault, sample
            elif field == dosage_at:
                dosages[sample] = _number(text, start, at)
                if np.isinf(dosages[sample]):
                    return NOT_A_CALL, sample
            at, field = at + 1, field + 1
            if at > len(text) or text[at - 1] == TAB:
                break
    return WRONG_COUNT if at <= len(text) else FINE, 0


@njit(cache=True, parallel=True)
def read_sites(text: AnyArray, sites: AnyArray, ploidy: int, calls: AnyArray, dosages: AnyArray) -> AnyArray:
    """Fill the calls and dosages of sites given as (start, end, place of GT, place of DS). Return their faults."""
    faults = np.zeros((len(sites), 2), np.int64)
    for site in prange(len(sites)):
        cells, genotype_at, dosage_at = text[sites[site, 0] : sites[site, 1]], sites[site, 2], sites[site, 3]
        plain = ploidy == 2 and genotype_at == 0 and len(cells) == 4 * calls.shape[1] - 1
        if not (plain and _plain_diploid(cells, calls[site])):
            faults[site, 0], faults[site, 1] = _site(cells, genotype_at, dosage_at, ploidy, calls[site], dosages[site])
    return faults
