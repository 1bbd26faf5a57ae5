"""What the pages on decisions and audits show, runs."""

import re
import shlex

import pytest
from typer.testing import CliRunner

from gsplatform.cli.main import app
from support import REPOSITORY


@pytest.mark.slow
def test_every_example(copy, monkeypatch):
    monkeypatch.chdir(copy.folder)
    text = "".join((REPOSITORY / "docs" / page).read_text("utf-8") for page in ("decisions.md", "audits.md"))
    blocks = re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL)
    assert {language for language, _ in blocks} == {"sh", "sql", "python"}
    for language, block in blocks:
        if language == "python":
            exec(block, {})
        elif language == "sql":
            assert not copy.sql(block).empty, block
        else:
            for line in block.replace("\\\n", "").splitlines():
                done = CliRunner().invoke(app, shlex.split(line)[1:], catch_exceptions=False)
                assert done.exit_code == 0 and done.output, line
