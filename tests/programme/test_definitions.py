"""The asset graph, and the promise that a step's code version covers its output."""

import json

import numpy as np
import pytest

from gsplatform.assets.resources import ProgrammeResource
from gsplatform.definitions import build_definitions
from gsplatform.steps.checking import expectations
from gsplatform.steps.plan import STEPS
from gsplatform.store.files import identify
from gsplatform.store.versions import Version
from support import DATA


def test_the_asset_graph(tmp_path):
    graph = build_definitions(ProgrammeResource(tmp_path)).resolve_asset_graph()
    nodes = {node.key.to_user_string(): node for node in graph.asset_nodes}
    assert {name: sorted(key.to_user_string() for key in node.parent_keys) for name, node in nodes.items()} == {
        "inputs": [],
        "genotypes": ["inputs"],
        "phenotypes": ["genotypes"],
        "trial_blues": ["phenotypes"],
        "gate": ["genotypes", "trial_blues"],
        "blues": ["gate"],
        "models": ["gate", "genotypes"],
        "promotion": ["models"],
        "predictions": ["genotypes", "promotion"],
        "reliability": ["predictions", "promotion"],
        "validation": ["gate", "genotypes"],
        "population": ["reliability"],
        "results": ["blues", "population", "validation"],
        "warehouse": ["results"],
        "report": ["warehouse"],
    }
    assert sorted(name for name, node in nodes.items() if not node.is_partitioned) == ["report", "warehouse"]
    assert all(node.description for node in nodes.values())
    assert [name for name, node in nodes.items() if "dagster/column_schema" not in node.metadata] == ["report"]
    assert all(nodes[name].code_version == step.code_version for name, step in STEPS.items())


def outline(version):
    """Sum up each column in a way that rounding on another machine does not change."""
    found = {}
    for name in version.manifest["rows"]:
        for column, values in version.table(name).items():
            if values.dtype.kind in "fi":
                sizes = np.abs(values.to_numpy(float, na_value=np.nan))
                found[f"{name}.{column}"] = float(np.nansum(sizes * np.linspace(1, 2, len(sizes))))
            elif column not in ("model_version", "model_in_use", "batch"):
                found[f"{name}.{column}"] = identify(values.astype(str).fillna("").tolist())
    return found


@pytest.mark.parametrize("step", ["intake", *STEPS])
def test_a_step_whose_output_changes_needs_a_new_code_version(two_years, step):
    snapshot = two_years.store.current()
    result = snapshot.results[-1]
    version = Version(
        two_years.store, snapshot.intake if step == "intake" else result.find(step) or result.find(step, "yield")
    )
    found = outline(version) | ({"suite": identify(expectations(step))} if step in STEPS else {})
    key, path = version.manifest["code_version"], DATA / "step_outputs" / f"{step}.json"
    pinned = json.loads(path.read_text()) if path.exists() else {}
    if key not in pinned:
        path.write_text(json.dumps({key: found}, indent=1) + "\n")
        pytest.fail(f"{step} has a new code version, so {path.name} was rewritten. Commit it.")
    near = {
        name: each if isinstance(each, str) else pytest.approx(each, rel=1e-4) for name, each in pinned[key].items()
    }
    assert found == near, f"The output of {step} changed. Raise its code version."
