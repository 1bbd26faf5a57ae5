import pandas as pd
import pytest

import gsplatform as gs
from gsplatform.inputs.draft import propose
from gsplatform.inputs.formulas import Formula
from gsplatform.inputs.phenotypes import read_phenotypes
from gsplatform.inputs.settings import validate_settings
from gsplatform.inputs.text import Source
from gsplatform.inputs.trial_tables import read_trial_tables

CLEAN = "year,trial,line,rep,plot,yield\n2021,Süd,0012,1,1,4.25\n2021,Süd,12.10,1,2,1234.5\n2021,Süd,1E5,2,3,\n"


@pytest.fixture
def read(tmp_path):
    def records(given, /, **settings):
        """Read files as `init` and then `run` would. Return all records, and those that count."""
        sources = []
        for name, content in ({"plots.csv": given} if isinstance(given, str | bytes) else given).items():
            path = tmp_path / name.replace("/", "-")
            if content is not None:
                path.write_bytes(content if isinstance(content, bytes) else content.encode())
            sources.append(Source(path, f"inputs/trials/{name}"))
        chosen = validate_settings(settings, "settings")
        if not chosen.traits:
            chosen = propose(read_trial_tables(sources, chosen)[0], chosen)
        found, records.findings = read_phenotypes(sources, chosen, lambda names: names, ())
        records.all = found
        return found[found["passed_over"].isna()]

    return records


def rows(records, *columns):
    return sorted(records[list(columns)].astype(object).values.tolist())


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode("cp1252"),
        CLEAN.replace("\n", "\r").encode("utf-8-sig"),
        CLEAN.replace(",", ";").replace("4.25", "4,25").replace("1234.5", "1.234,5"),
        CLEAN.replace("1234.5", '"1,234.5"'),
        CLEAN.replace("1234.5", "1\N{NO-BREAK SPACE}234.5"),
        "Yield trial 2021, south field,,,,\n\n" + CLEAN.replace("\n", "\n,,,,,\n"),
        CLEAN.replace("year,trial,line,rep,plot,yield", " Year ,TRIAL,Line_Name,Rep.,Plot No,Yield "),
        CLEAN.replace(",", " , "),
        *(CLEAN.replace(",3,\n", f",3,{code}\n") for code in ("NA", ".", "#VALUE!", "n/a")),
        CLEAN.replace("2021,", "2021.0,"),
        CLEAN + CLEAN.splitlines()[0] + "\nHarvested late\n",
        "year,trial,line,rep,plot,trait,value\n2021,Süd,0012,1,1,Yield,4.25\n2021,Süd,12.10,1,2,yield,1234.5\n",
    ],
)
def test_a_file_saved_another_way_reads_the_same(read, saved):
    assert rows(read(saved), "cycle", "trial", "line", "rep", "plot", "trait", "value") == [
        ["2021", "Süd", "0012", "1", "1", "yield", 4.25],
        ["2021", "Süd", "12.10", "1", "2", "yield", 1234.5],
    ]


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (CLEAN.replace("4.25", "4.25 t") + "2021,Süd,x,2,4,5\n", r'row 2: yield is "4.25 t".*\n.*`missing`'),
        (CLEAN.replace("4.25", "4,25"), "row 2 has 7 cells, but the header has 6"),
        (CLEAN.replace("1,1,4.25", "1,4.25"), "row 2 has 5 cells"),
        (CLEAN.replace("0012", '"0012'), "row 2: a quotation mark"),
        (CLEAN.replace("2021,Süd,12", "2021,,12"), "row 3: the trial is empty"),
        ("line;yield\na;1,234\nb;987\n", r'row 2: yield is "1,234".*decimal = ","'),
        ("line;yield\na;1.234\nb;987\n", "decimals or thousands"),
        ("line,yield,Yield\na,1,2\nb,3,4\n", "both yield and Yield hold yield"),
        ("line,row,col,yield\na,1.5,2,3\n", 'the field row is "1.5"'),
        ("line,notes\na,tall\n", "no column holds the numbers of a trait"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\r", "not a text file"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(read, saved, message):
    with pytest.raises(gs.InputError, match=message):
        read(saved)


def test_a_stated_decimal_mark_or_missing_code_settles_it(read):
    text = "line;yield\na;1,234\nb;-999,0\n"
    for mark, value in ((",", 1.234), (".", 1234)):
        assert rows(read(text, files={"plots.csv": {"decimal": mark}}, missing=[-999]), "value") == [[value]]


def test_tassel_breedbase_and_field_book(read):
    tassel = "<Phenotype>\t\t\t\ntaxa\tfactor\tdata\tcovariate\n"
    tassel += "Taxa\tlocation\tEarHT\tQ1\n811\tA\t64.5\t0.1\n33-16\tA\t-999\t0.2\n"
    assert rows(read(tassel), "trial", "line", "trait", "value") == [["A", "811", "earht", 64.5]]
    assert rows(read("<Trait>\tEarHT\t\n811\t59.5\n4226\t-999\n"), "line", "value") == [["811", 59.5]]
    breedbase = '"Date of Download: 2021"\n\n"studyYear","studyDbId","studyName",'
    breedbase += '"plotWidth","germplasmName","entryType",'
    breedbase += '"dry matter|CO_334:0000092"\n"2019","6332","UB","2","TMS","check","35.5"\n'
    assert rows(read(breedbase), "cycle", "trial", "is_check", "trait") == [["2019", "UB", True, "dry_matter"]]
    field_book = "plot_name,accession,trait,value,timestamp,person,location\n" + "".join(
        f"p1,a,height,{value},2016-01-0{day} 12:08:24-0500,x,42.{day} ; -76.4\n" for day, value in ((2, 50), (1, 70))
    )
    assert rows(read(field_book, traits={"height": {"repeated": "last"}}), "location", "value") == [["", 50]]


@pytest.mark.parametrize(
    ("files", "settings", "cycles"),
    [
        ({"a.csv": "line,y\na,1\n"}, {}, ["1"]),
        ({"plots_2021.csv": "line,y\na,1\n", "2022/plots.csv": "line,y\na,1\n"}, {}, ["2021", "2022"]),
        ({"all_2030.csv": "trial,line,y\nCAP2_2007_Dry,a,1\nT2008,a,1\n"}, {}, ["2007", "2008"]),
        ({"a.csv": "env,line,y\nHancock15,a,1\nHancock16,a,1\n"}, {}, ["2015", "2016"]),
        ({"a.csv": "trial,line,y\nT01,a,1\nT12,a,1\n"}, {}, ["1", "1"]),
        ({"a.csv": "line,y\na,1\n"}, {"files": {"*.csv": {"cycle": "C1"}}}, ["C1"]),
        ({"a.csv": "trial,Cycle,line,y\nT,1,a,1\nT,2,a,1\n"}, {}, ["1", "2"]),
        ({"a.csv": "trial,Cycle,line,row,col,y\nT2014,C1,a,1,1,1\nT2014,C2,b,1,2,1\n"}, {}, ["2014", "2014"]),
    ],
)
def test_where_the_cycle_comes_from(read, files, settings, cycles):
    assert sorted(read(files, **settings)["cycle"]) == cycles


def test_a_trial_with_no_cycle_among_dated_ones_is_asked_about(read):
    with pytest.raises(gs.InputError, match=r'which cycle late belongs to.*\[files."trials/late.csv"\]'):
        read({"2021.csv": "line,y\na,1\n", "late.csv": "line,y\na,1\n"})


def test_trial_facts_are_joined_from_a_second_table(read):
    files = {
        "plots.csv": "study_db_id,line,y\n7,a,1\n8,a,2\n",
        "trials.csv": "study_name,study_db_id,location,year\nA,8,X,2020\nB,7,Y,2021\n",
    }
    assert rows(read(files), "cycle", "trial", "location", "value") == [["2020", "A", "X", 2], ["2021", "B", "Y", 1]]
    with pytest.raises(gs.InputError, match=r"row 4: inputs/trials/trials.csv has no row for 9"):
        read(files | {"plots.csv": files["plots.csv"] + "9,a,3\n"})


def test_other_headers_units_and_standard_errors(read):
    files = {"a.csv": "line,Yield,yield_se,height\na,5000,100,90\n", "b.csv": "line,yield_t,se\na,6,0.2\n"}
    found = read(files, traits={"yield": {"factors": {"yield_t": 1000}}})
    assert rows(found, "value", "se") == [[5000, 100], [6000, 200]]
    assert [(each.subject, each.topic) for each in read.findings] == [("height", "column not read")]


FIELD = pd.DataFrame({"trial": "T", "plot": range(1, 9), "rep": [1] * 4 + [2] * 4, "line": list("abcdbadc")})
FIELD["y"] = [5.1, 5.1, 6.2, 7.3, 5.1, 8.4, 9.5, 3.6]


def csv(frame):
    return frame.to_csv(index=False)


@pytest.mark.parametrize(
    "second",
    [
        FIELD,
        FIELD[::-1][:5],
        FIELD.drop(columns="plot"),
        FIELD.assign(plot=[4, 3, 2, 1, 8, 7, 6, 5]),
        FIELD.assign(block=1),
    ],
)
def test_plots_that_arrive_twice_count_once(read, second):
    found = read({"a.csv": csv(FIELD), "b.csv": csv(second)})
    assert rows(found, "trial", "line", "value") == rows(FIELD, "trial", "line", "y")
    assert read.all["passed_over"].count() == len(second)


def test_equal_values_alone_are_not_one_plot(read):
    assert len(read("trial,line,y\nT,a,5\nT,a,5\n")) == 2
    assert len(read({"a.csv": csv(FIELD), "b.csv": csv(FIELD.assign(trial="U"))})) == 16
    restarting = FIELD.assign(plot=[1, 2, 3, 4] * 2)
    found = read({"a.csv": csv(restarting[:4]), "b.csv": csv(restarting[4:])})
    assert (found["trial"].nunique(), found["plot_key"].nunique()) == (1, 8)


@pytest.mark.parametrize("second", [FIELD.assign(y=FIELD["y"].replace(7.3, 7.4)), FIELD.assign(line=list("bcdaadcb"))])
def test_two_accounts_of_one_plot_share_a_key_and_so_fail_the_check(read, second):
    found = read({"a.csv": csv(FIELD), "b.csv": csv(second)})
    assert found["trial"].nunique() == 1
    assert found["plot_key"].duplicated().any()


def test_one_name_for_two_fields_or_two_places(read):
    other = FIELD.assign(line=list("dcbacdab"), y=FIELD["y"] * 3).rename(columns={"y": "don"})
    assert set(read({"a.csv": csv(FIELD), "b.csv": csv(other)})["trial"]) == {"T (y)", "T (don)"}
    assert set(read(csv(pd.concat([FIELD.assign(site=site) for site in "XY"])))["trial"]) == {"T @ X", "T @ Y"}


@pytest.mark.parametrize(("rule", "value"), [("mean", 4), ("median", 2), ("max", 8), ("sum", 12)])
def test_repeated_measures_follow_their_rule_even_if_downloaded_twice(read, rule, value):
    text = "trial,plot,line,y\nT,1,a,2\nT,1,a,2\nT,1,a,8\nT,2,b,5\n"
    assert rows(read({"a.csv": text, "b.csv": text}, traits={"y": {"repeated": rule}}), "value") == sorted(
        [[value], [5]]
    )
    assert len(read.all) == 9


def test_derived_traits_and_covariates_go_plot_by_plot(read):
    traits = {
        "severity": {},
        "incidence": {},
        "index": {"formula": "severity * 100 / incidence", "covariates": "severity"},
    }
    found = read("line,severity,incidence\na,10,50\na,20,25\nb,30,\nc,1,0\n", traits=traits).query("trait == 'index'")
    assert rows(found, "source_row", "value", "covariates") == [[2, 20, [10]], [3, 80, [20]]]
    assert rows(read.all.dropna(subset="passed_over"), "line", "passed_over") == [
        ["c", "its formula has no value here"]
    ]


def test_formulas_are_arithmetic_and_nothing_else():
    assert Formula("-2^2 + max(yield, `1000 grain`) / sqrt(4) + 1e1").evaluate({"yield": 3.0, "1000 grain": 8.0}) == 10
    for text in ("__import__('os').getcwd()", "yield.real", "[yield]", "yield if 1 else 2", "min(1)", "(" * 400, ""):
        with pytest.raises(gs.InputError, match="cannot be read"):
            Formula(text)


def test_workbooks_are_read_sheet_by_sheet(read, tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"note": ["sown late"]}).to_excel(book, sheet_name="Notes", index=False)
        FIELD.assign(line=[12, "0012", 1.5, "d"] * 2).to_excel(
            book, sheet_name="Plots", index=False, startrow=2, startcol=1
        )
    found = read({"book.xlsx": None})
    assert rows(found, "source_sheet", "source_row", "line")[:3] == [
        ["Plots", 4, "12"],
        ["Plots", 5, "0012"],
        ["Plots", 6, "1.5"],
    ]
    assert [each.subject for each in read.findings] == ["inputs/trials/book.xlsx, sheet Notes"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"marker": {}}, "marker: there is no such setting"),
        ({"markers": {"min_maf": 5}}, "markers.min_maf: .* 0.5"),
        ({"traits": {"y": {"scale": "logit"}}}, "needs the trait's max"),
        ({"traits": {"y": {"covariates": "stand"}}}, "uses stand, which is not among the traits"),
        ({"exclude": [{"trial": "t", "reason": "hail"}]}, "no plot matches"),
        ({"exclude": [{"trial": "T"}]}, "exclude.0.reason"),
    ],
)
def test_wrong_settings_are_named(read, settings, message):
    with pytest.raises(gs.InputError, match=message):
        read(csv(FIELD), **settings)


def test_case_does_not_split_a_field_and_a_check_can_be_one_point_zero(read):
    found = read("trial,site,line,check,y\nT1,North,a,1.0,1\nt1,NORTH,b,0.0,2\nT1,North,c,,3\n")
    assert rows(found, "trial", "location", "is_check") == [["T1", "North", False]] * 2 + [["T1", "North", True]]
