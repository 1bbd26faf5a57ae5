import numpy as np
import pandas as pd
import pytest

from gsplatform.trials.screening import gross_values, likely_unit_slips

LINES = pd.Series(np.repeat(np.arange(40), 2))


def yields():
    return np.random.default_rng(0).normal(8000, 700, 80)


@pytest.mark.parametrize("slip", [-19822, 80000, 800, 0])
def test_one_slip_is_found(slip):
    values = yields()
    values[5] = slip
    assert np.flatnonzero(gross_values(values, LINES)).tolist() == [5]


def test_slips_do_not_hide_each_other():
    values = yields()
    values[[5, 20, 41]] = [80000, 81000, 8e6]
    assert np.flatnonzero(gross_values(values, LINES)).tolist() == [5, 20, 41]


def test_a_line_that_is_extreme_in_every_replicate_stays():
    values = yields()
    values[[4, 5]] = [1500, 1900]
    assert not gross_values(values, LINES).any()


def test_real_long_tails_pass():
    rng = np.random.default_rng(0)
    toxin, lodging = rng.lognormal(1, 1, 2000), np.where(rng.random(2000) < 0.1, rng.uniform(5, 100, 2000), 0)
    assert not gross_values(toxin, pd.Series(range(2000))).any()
    assert not gross_values(lodging, pd.Series(range(2000))).any()


def trials(means, relative_spread):
    return pd.DataFrame({"mean": means, "spread": np.multiply(means, relative_spread)})


def test_a_year_in_other_units_is_flagged_against_the_earlier_ones():
    ratios = likely_unit_slips(trials([5.0, 6.0, 5200.0], 0.1), trials([5000.0], 0.1))
    assert ratios == pytest.approx([5 / 5100, 6 / 5100, np.nan], nan_ok=True)


def test_bad_weather_and_mild_epidemics_are_no_slips():
    assert np.isnan(likely_unit_slips(trials([1500.0, 9000.0], 0.1), trials([5000.0], 0.1))).all()
    assert np.isnan(likely_unit_slips(trials([0.4, 35.0], 0.6), trials([20.0], 0.6))).all()
