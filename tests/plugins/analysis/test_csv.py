import csv
import io
import tracemalloc
from decimal import Decimal

import pytest
from agent_plugin_analysis import inputs, table
from agent_plugin_analysis.profile import profile
from hypothesis import given, settings
from hypothesis import strategies as st

CLEAN = "name,amount,city\nA,1200.50,Rome\nB,,Oslo\nC,3000,\n"
SAME_TABLE = {
    "bom-crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal-comma": "name;amount;city\nA;1.200,50;Rome\nB;n/a;Oslo\nC;3.000;\n",
    "thousands": 'name, amount, city\nA, "1,200.50", Rome\nB, , Oslo\nC, "3,000", \n',
    "sep-line": "sep=|\n" + CLEAN.replace(",", "|"),
    "title": "Sales, all regions\n\n" + CLEAN,
    "padded-title": "Sales,,\nExported:,today,\n,,\n" + CLEAN,
    "units": CLEAN.replace("city\n", "city\n,EUR,-\n"),
    "total-and-footer": CLEAN + "Total,4200.50,\n\nConfidential\n",
    "bare-total": CLEAN + ",4200.50,\n",
    "worded-total": CLEAN + "Total sales,4200.50,\n",
    "subtotal": CLEAN.replace("B,", "Subtotal,1200.50,\nB,"),
    "empty-rows": CLEAN.replace("Rome\n", "Rome\n\n  \n,,\n") + ",,\n",
    "repeated-header": CLEAN.replace("B,", "name,amount,city\nB,"),
    "trailing-separator": CLEAN.replace("\n", ",\n"),
    "fence": f"```csv\n{CLEAN}```\n",
}


@pytest.mark.parametrize("text", [CLEAN, *SAME_TABLE.values()], ids=["clean", *SAME_TABLE])
async def test_exports_give_the_same_summary(call, tmp_path, text):
    (tmp_path / "a.csv").write_text(text, encoding="utf-8", newline="")
    summary = await call("csv_analyze", path="a.csv")
    assert summary == await call("csv_analyze", csv=text)
    assert summary | {"notes": []} == {
        "rows": 3,
        "columns": 3,
        "column_names": ["name", "amount", "city"],
        "missing_values": 2,
        "missing_by_column": {"amount": 1, "city": 1},
        "numeric_columns": [
            {
                "column": "amount",
                "non_empty_values": 2,
                "min": 1200.5,
                "max": 3000,
                "mean": 2100.25,
                "sum": 4200.5,
                "unit": None,
            }
        ],
        "notes": [],
    }


@pytest.mark.parametrize(
    ("cells", "total", "unit"),
    [
        (["0.1", "0.2"], 0.3, None),
        (["$1,200", "($200)", "-$0"], 1000, "$"),
        (["1\u00a0234,5 €", "EUR 0,5", "5-"], 1230, "EUR"),
        (["CHF 1'000.25"], 1000.25, "CHF"),
        (["₹1,23,456"], 123456, "INR"),
        (["12%", "0,5 %"], 12.5, "%"),
        (["1e3", "１２", "−2"], 1010, None),
        (["9007199254740993.01", "0.01"], "9007199254740993.02", None),
    ],
)
async def test_written_numbers(call, cells, total, unit):
    summary = await call("csv_analyze", csv="n;v\n" + "".join(f"a;{cell}\n" for cell in cells))
    assert [(column["sum"], column["unit"]) for column in summary["numeric_columns"]] == [(total, unit)]


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("value\n1,5\n2,25\n", ["value"], 2),
        ("name\nSmith, J\nBob\nAl\n", ["name"], 3),
        (",a,b\n0,1,2\n", ["column 1", "a", "b"], 1),
        ("a,,c\n1,2,3\n4,5,6\n", ["a", "column 2", "c"], 2),
        ("a,b,\nx,y,z\nq,r,s\n", ["a", "b", "column 3"], 2),
        ("a,a\n1,2\n", ["a", "a (column 2)"], 1),
        ("region,2025,2026\nNA,1,2\n", ["region", "2025", "2026"], 1),
        ("company,stage,value\nTotal,won,5\n", ["company", "stage", "value"], 1),
        ("name,size\nA,m\nB,s\n", ["name", "size"], 2),
        ("size,unit\nm,g\ns,kg\n", ["size", "unit"], 2),
        ("company,value\nA,1\nB,2\nTotal Fitness,4\n", ["company", "value"], 3),
        ("a,b,c,d\nA,x,1,ok\nB,y,2,ok\nTotal,,3,checked\n", ["a", "b", "c", "d"], 2),
        ("a,b\n", ["a", "b"], 0),
    ],
)
async def test_odd_shapes(call, text, names, rows):
    summary = await call("csv_analyze", csv=text)
    assert (summary["column_names"], summary["rows"]) == (names, rows)


async def test_two_readings_are_not_guessed(call):
    text = "n;v\na;1.234\nb;2\n"
    assert "Row 2, column 'v': '1.234' has two readings" in await call("csv_analyze", csv=text)
    assert (await call("csv_analyze", csv=text, decimal=","))["numeric_columns"][0]["sum"] == 1236
    assert (await call("csv_analyze", csv=text, decimal="."))["numeric_columns"][0]["sum"] == 3.234
    assert (await call("csv_analyze", csv="v;w\n1.234;0,5\n"))["numeric_columns"][0]["sum"] == 1234


@pytest.mark.parametrize("cell", ["#DIV/0!", "inf", "£3", '"2,5"', "10²"])
async def test_a_bad_cell_is_named_instead_of_summed(call, cell):
    summary = await call("csv_analyze", csv=f"n,v\na,$1.5\nb,$2\nc,{cell}\n")
    assert summary["numeric_columns"] == []
    assert summary["notes"][0].startswith("Row 4, column 'v'")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"csv": " \n"}, "empty"),
        ({"csv": "a,b\n1,2\n3,4,5\n"}, "Row 3 has 3 fields"),
        ({"csv": "a,b\n1,2,3\n"}, "Row 2 has 3 fields"),
        ({"csv": "a,b,c\n1,2,3\n4,5\n"}, "Row 3 has 2 fields"),
        ({"csv": 'a,b\n1,"2\n3,4\n'}, "Row 2 is not valid CSV"),
        ({"csv": "x,1\ny,2\n"}, "Add a header row"),
        ({"csv": "a," * 2001}, "2,000 columns"),
        ({"csv": "a\n1", "header_row": 9}, "Row 9"),
        ({"csv": "a", "path": "a.csv"}, "not both"),
        ({}, "either path or csv"),
        ({"path": "absent.csv"}, "no file"),
    ],
)
async def test_bad_input_is_explained(call, arguments, message):
    assert message in await call("csv_analyze", **arguments)


async def test_other_encodings_are_named_not_guessed(call, tmp_path):
    (tmp_path / "a.csv").write_text("größe\n1\n", encoding="utf-16")
    assert "set encoding" in await call("csv_analyze", path="a.csv")
    assert (await call("csv_analyze", path="a.csv", encoding="utf-16"))["column_names"] == ["größe"]


async def test_limits(call, tmp_path):
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(inputs.MAX_BYTES + 1)
    assert "100 MiB" in await call("csv_analyze", path="big.csv")
    assert "2,000,000 rows" in await call("csv_analyze", csv="a\n" * (table.MAX_ROWS + 100))


async def test_path_goes_through_the_policy(call, tmp_path, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside") / "a.csv"
    for file in (outside, tmp_path / ".env"):
        file.write_text("private\n1\n")
        assert "private" not in str(await call("csv_analyze", path=str(file)))


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(
    st.lists(st.tuples(st.text('xy ,;|\t"\né', max_size=6), st.integers(-(10**20), 10**20)), min_size=1, max_size=8),
    st.sampled_from(",;\t|"),
    st.sampled_from([",.", ".,", " ,", "'."]),
)
def test_any_dialect_sums_exactly(rows, separator, marks):
    amounts = [Decimal(cents) / 100 for _, cents in rows]
    cells = [f"{amount:,.2f}".translate(str.maketrans(",.", marks)) for amount in amounts]
    out = io.StringIO()
    csv.writer(out, delimiter=separator).writerows([("note", "v"), *zip((r[0] for r in rows), cells, strict=True)])
    summary = profile(table.Table(out.getvalue().encode(), table.Reading(data_rows=range(2, len(rows) + 2))))
    assert summary["rows"] == len(rows)
    assert Decimal(str(summary["numeric_columns"][0]["sum"])) == sum(amounts)


async def test_excels_subtotals_are_not_counted_twice(call):
    text = "region,rep,sales\nEast,Ann,1\nEast,Bo,2\nEast Total,,3\nWest,Cy,4\nWest Total,,4\nGrand Total,,7\n"
    summary = await call("csv_analyze", csv=text)
    assert (summary["rows"], summary["numeric_columns"][0]["sum"]) == (3, 7)


@pytest.mark.parametrize("rows", [176, 177, 178, 179, 180, 295, 296, 297, 298, 299, 300, 420, 421])
def test_the_edges_of_blocks_change_nothing(monkeypatch, rows):
    monkeypatch.setattr(table, "_BLOCK_CELLS", 1)
    text = "name,kg\n" + "a,2\n" * rows + f",{2 * rows}\n\nConfidential\nPage 1\n"
    summary = profile(table.Table(text.encode()))
    assert (summary["rows"], summary["numeric_columns"][0]["sum"]) == (rows, 2 * rows)
    assert f"Left out as totals: row {rows + 2}." in summary["notes"]


@pytest.mark.parametrize("odd", ['"x\ny",2', " b , 2 ", "name,kg\nb,2", "\n,\nb,2", ",2"])
def test_an_odd_row_far_down_is_read_like_one_at_the_top(monkeypatch, odd):
    monkeypatch.setattr(table, "_BLOCK_CELLS", 1)
    for above in (5, 299, 350):
        text = "name,kg\n" + "a,1\n" * above + f"{odd}\n" + "a,1\n" * (499 - above) + "a,1"
        summary = profile(table.Table(text.encode()))
        assert (summary["rows"], summary["numeric_columns"][0]["sum"]) == (501, 502)


def test_a_table_takes_little_more_memory_than_its_text():
    text = "id,name,value\n" + "".join(f"{number},Company {number},{number}.5\n" for number in range(50_000))
    content = text.encode()
    tracemalloc.start()
    try:
        assert profile(table.Table(content))["rows"] == 50_000
        assert tracemalloc.get_traced_memory()[1] < 5 * len(content)
    finally:
        tracemalloc.stop()
