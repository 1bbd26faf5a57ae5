"""Stated against realised accuracy of each cycle's new lines, in real programmes.

Usage: python benchmarks/realised.py FOLDER...    each with trials.csv.gz, genotypes.csv.gz and task.json
"""

import json
import sys
import tempfile
from pathlib import Path

import gsplatform as gs

QUERY = """
SELECT count(*) AS cases, avg(stated_accuracy) AS stated, avg(expected_accuracy) AS expected,
    avg(predictive_ability) AS ability, count(accuracy) AS replicated,
    avg(expected_accuracy) FILTER (accuracy IS NOT NULL) AS expected_there, avg(accuracy) AS realised,
    median(calibration_slope) AS slope
FROM validation WHERE list_contains(?, cycle)
"""

for folder in map(Path, sys.argv[1:]):
    task = json.loads((folder / "task.json").read_text())
    files = {"genotypes": folder / "genotypes.csv.gz", "trials": folder / "trials.csv.gz"}
    with tempfile.TemporaryDirectory() as scratch:
        programme = gs.Programme.init(Path(scratch, "p"), **files, ploidy=task["ploidy"])
        programme.run()
        found = programme.sql(QUERY, [list(map(str, task["cycles"]))])
    print(folder.name, found.round(2).to_dict("records")[0], flush=True)
