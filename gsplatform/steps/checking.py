"""Run the Great Expectations suites of expectations/."""

import json
import logging
import os
from functools import cache
from importlib.resources import files
from typing import Any, Literal

import numpy as np
import pandas as pd

from gsplatform.store.versions import Check

MOST_SUBJECTS = {"error": 20, "warning": 3}


@cache
def expectations(suite: str) -> list[dict[str, Any]]:
    """Return a suite's expectations as they are written."""
    return json.loads((files("gsplatform.expectations") / f"{suite}.json").read_text(encoding="utf-8"))["expectations"]


@cache
def _batches() -> Any:
    os.environ["GX_ANALYTICS_ENABLED"] = "false"
    import great_expectations as gx
    from great_expectations.data_context.types.base import ProgressBarsConfig

    # This logger sets its own level, and announces a temporary folder to whatever handler the program has.
    logging.getLogger("great_expectations.data_context.types.base").setLevel(logging.WARNING)
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    frames = context.data_sources.add_pandas("steps").add_dataframe_asset("output")
    return frames.add_batch_definition_whole_dataframe("whole")


def nan_as_infinite(frame: pd.DataFrame) -> pd.DataFrame:
    """Great Expectations passes over NaN as missing. In a result it is a failure."""
    return frame.select_dtypes("number").fillna(np.inf)


def run_suite(suite: str, frame: pd.DataFrame, **parameters: float) -> list[Check]:
    """Check a frame whose index names its rows' subjects. Parameters fill thresholds and messages."""
    batch = _batches().get_batch({"dataframe": frame.reset_index(drop=True)})
    from great_expectations import ExpectationSuite

    written = ExpectationSuite(suite, json.loads(json.dumps(expectations(suite))))
    results = batch.validate(written, result_format="COMPLETE", expectation_parameters=parameters).results
    by_name = {result.expectation_config.meta["name"]: result for result in results}
    checks = []
    for expectation in expectations(suite):
        meta, result = expectation["meta"], by_name[expectation["meta"]["name"]]
        if not result.result:
            raise RuntimeError(f"The check {meta['name']} could not run: {result.exception_info}")
        severity: Literal["error", "warning"] = "warning" if expectation["severity"] == "warning" else "error"
        if result.success:
            checks.append(Check(meta["name"], severity, True, expectation["description"]))
            continue
        rows = result.result.get("unexpected_index_list") or []
        subjects = frame.index[rows[: MOST_SUBJECTS[severity]]].tolist()
        problem = meta["problem"].format(**parameters)
        checks.append(Check(meta["name"], severity, False, problem, meta["remedy"], len(rows), subjects))
    return checks
