import json
import signal
import socket
import subprocess
import sys
import time
import urllib.request

import pytest

from support import command, set_cell, small_simulation, write_inputs

pytestmark = pytest.mark.whole

WATCHED = """
import sys
from gsplatform.cli.main import main

def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        print("NETWORK", event, arguments, file=sys.__stderr__)
        raise OSError("no network")

sys.addaudithook(refuse)
main()
"""


def test_init_run_status_and_sql_with_no_network(tmp_path):
    simulation = small_simulation()
    plots = simulation.plots.query("year == 2020").rename(columns={"line": "Sorte", "yield": "Yield|CO_1:0002"})
    files, folder = write_inputs(tmp_path, plots, simulation.genotypes), tmp_path / "programme"
    arguments = ["init", folder, "--genotypes", files["genotypes"], "--trials", files["trials"]]

    refused = command(*arguments)
    assert refused.returncode == 1
    assert "--column line=HEADER" in refused.stderr
    assert not folder.exists()
    started = command(*arguments, "--column", "line=Sorte")
    assert {"  line: Sorte", "  cycle: year", "  trait yield: Yield|CO_1:0002"} <= set(started.stdout.splitlines())

    ran = subprocess.run([sys.executable, "-c", WATCHED, "run"], cwd=folder, capture_output=True, text=True, check=True)
    assert "66 values of 1 trait in 1 trial" in ran.stdout
    assert all(line.startswith("[") for line in ran.stderr.splitlines()), ran.stderr
    assert "2020  current" in command("-C", folder, "status").stdout
    assert (
        command("-C", folder, "sql", "SELECT count(*) FROM predictions", "--format", "csv").stdout.split()[1] == "124"
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["sql", "SELECT gebw FROM predictions"], "gebv"),
        (["run"], 'inputs/trials/plots.csv, row 7: yield is "4,2 t", which is not a number'),
        (["init", ".", "--trials", "x.csv"], "is a programme already"),
        (["demo", "."], "is not empty"),
        (["-C", "inputs", "run"], "is not a programme"),
    ],
)
def test_a_mistake_gets_a_message_and_no_traceback(programme, words, message):
    set_cell(programme.folder / "inputs/trials/plots.csv", 7, "yield", "4,2 t")
    done = command(*words, cwd=programme.folder)
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_serve_shows_the_graph_versions_and_checks(programme):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    query = """{ assetNodes { assetKey { path } description partitionKeys
        assetMaterializations(limit: 1) { tags { key value } }
        assetChecksOrError { ... on AssetChecks { checks { name blocking } } } } }"""
    request = urllib.request.Request(
        f"http://127.0.0.1:{port}/graphql", json.dumps({"query": query}).encode(), {"Content-Type": "application/json"}
    )
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    arguments = [sys.executable, "-m", "gsplatform", "-C", programme.folder, "serve", "--port", str(port)]
    with subprocess.Popen(arguments, stderr=subprocess.DEVNULL) as server:
        try:
            nodes, deadline = [], time.monotonic() + 120
            while not nodes and server.poll() is None and time.monotonic() < deadline:
                try:
                    nodes = json.load(direct.open(request))["data"]["assetNodes"]
                except OSError:
                    time.sleep(0.5)
        finally:
            server.send_signal(signal.SIGTERM)
    assert server.returncode == 0

    assets = {node["assetKey"]["path"][0]: node for node in nodes}
    assert all(node["description"] for node in nodes)
    assert {"genotypes", "phenotypes", "blues", "predictions", "reliability", "validation", "warehouse"} < assets.keys()
    models = assets["models"]
    assert models["partitionKeys"] == ["2020", "2021"]
    version = programme.sql("SELECT model_version FROM models WHERE cycle = '2021'").iloc[0, 0]
    assert {"key": "dagster/data_version", "value": version} in models["assetMaterializations"][0]["tags"]
    assert {"name": "expectations", "blocking": True} in models["assetChecksOrError"]["checks"]
