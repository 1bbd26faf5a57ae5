import pytest

import gsplatform as gs
from gsplatform.inputs.line_lists import read_line_list
from gsplatform.inputs.text import Source

NAMES = ["0012", "Pioneer 3394", "1E5", "Clark, tall"]


@pytest.mark.parametrize(
    "text",
    [
        "0012\nPioneer 3394\n1E5\nClark, tall\n",
        '\ufeffLine\r\n0012\r\nPioneer 3394\r\n\r\n1E5\r\n"Clark, tall"',
        "For the nursery\n\nGermplasm Name\n0012\nPioneer 3394\n 1E5 \nClark, tall\n",
        "plot;line\n1;0012\n2;Pioneer 3394\n3;1E5\n4;Clark, tall\n5;\n",
        'line,note\n0012,\nPioneer 3394,ok\n1E5,\n"Clark, tall",\n',
    ],
)
def test_names_stay_as_typed(tmp_path, text):
    (tmp_path / "names.csv").write_bytes(text.encode())
    assert read_line_list(Source.at(tmp_path / "names.csv"))[1].tolist() == NAMES


def test_a_workbook_of_several_columns_must_say_which_has_the_names(tmp_path):
    from gsplatform.report.workbook import Sheet, write_workbook

    write_workbook(tmp_path / "names.xlsx", {"a": Sheet(["left", "right"], [("x", "y")])})
    with pytest.raises(gs.InputError, match="needs a column called line"):
        read_line_list(Source.at(tmp_path / "names.xlsx"))
