"""The compiled inner loop of the VCF reader: from the bytes of the sample columns to dosages."""

# mypy: disable-error-code="untyped-decorator"
import numpy as np
from numba import njit, prange

from gsplatform.arrays import AnyArray
from gsplatform.markers.genotypes import MISSING

TAB, COLON, POINT, SLASH, BAR, ZERO, ONE, NINE, MINUS, PLUS, LOWER_E, UPPER_E = b"\t:./|019-+eE"
FINE, WRONG_COUNT, NOT_A_CALL, WRONG_PLOIDY = range(4)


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
