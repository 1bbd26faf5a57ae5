"""Write traits.csv, and GEMMA 0.98.5's REML correlations for it.

Run from this folder: PYTHONPATH=..:../../benchmarks python make_gemma.py
"""

import tempfile
from pathlib import Path

from multi_trait import gemma_correlations
from several import alike, families, simulate_traits

genotypes, genetic = families(300), [[1, 0.6, -0.5], [0.6, 1, 0], [-0.5, 0, 1]]
records = simulate_traits(1, genotypes, genetic, alike(3, 0.3), [0.4, 0.6, 0.5])[0].round(3)
records.to_csv("traits.csv")
with tempfile.TemporaryDirectory() as folder:
    correlations = gemma_correlations(Path(folder), genotypes, records)[0]
correlations.round(5).rename_axis("parameter").to_csv("gemma_correlations.csv")
