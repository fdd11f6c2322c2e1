import csv
import io
import random
import re
from contextlib import suppress
from decimal import Decimal

import pytest
from agent_core import ToolError
from agent_plugin_analysis.profile import profile
from agent_plugin_analysis.table import Reading, Table

from tests.plugins.documents import samples


def summarize(text, **settled):
    return profile(Table(text.replace(" / ", "\n").encode(), Reading(**settled)))


def sum_of(summary, name="v"):
    return next(each["sum"] for each in summary["numeric_columns"] if each["column"] == name)


@pytest.mark.parametrize(
    ("text", "left_out"),
    [
        ("n,v / a,10 / b,20 / Total,30 / Exported by Ann,", [4, 5]),
        ("n,v / a,10 / b,20 / Total,30 / , / Internal use only,", [4, 6]),
        ("n,v / Total,30 / a,10 / b,20", [2]),
        ("n,v / a,10 / b,20 / Total,30 / Average,15", [4, 5]),
        ("n,v / a,10 / b,20 / Mean,15 / Min,10 / Max,20 / Count,2 / SUM:,30", [4, 5, 6, 7, 8]),
        ("n,v / a,10 / Total,10 / b,20 / Total,20", [3, 5]),
        ("n,v / a,4 / b,6 / Total for East,10 / c,20 / Total for West,20 / Grand Total,30", [4, 6, 7]),
        ("r,n,v / East,a,4 / East,b,6 / East,Subtotal,10 / West,c,20 / West,Subtotal,20", [4, 6]),
        ("r,n,v / East,Total,10 / East,a,4 / East,b,6 / West,Total,20 / West,c,5 / West,d,15", [2, 5]),
        ("r,n,v / East,a,4 / East,b,6 / East,,10 / West,c,20 / West,,20 / ,,30", [4, 6, 7]),
        ("r,n,v / East,,10 / ,a,4 / ,b,6 / West,,20 / ,c,5 / ,d,15", [2, 5]),
        ("r,n,v / East,, / x,a,4 / y,b,6 / Total East,,10 / West,, / z,c,20 / Total West,,20", [2, 5, 6, 8]),
        ("n,v / a,10 / b,15 / Subtotal,25 / VAT,5 / Total incl. VAT,30", [4, 6]),
        ("n,v / a,10 / b,20 / All regions,30", [4]),
        ("id,v / 1,10 / 2,20 / Total,30", [4]),
        ("n,v / a,10 / b,20 / === TOTAL ===,30", [4]),
        ("n,v / a,10 / b,20 / Eindtotaal,30", [4]),
        ("n,v / Sales,100 / Goods,-40 / Gross profit,60 / Rent,-30 / Net income,30", [4, 6]),
        ("n,v / 甲,10 / 乙,20 / 合计,30", [4]),
        ("n,o,v / a,x,10 / b,y,20 / Total,,30 /  / Copyright 2026, Acme / Page 1 of 1", [4, 6, 7]),
    ],
)
def test_summary_rows_are_left_out_and_named(text, left_out):
    summary = summarize(text)
    assert sum_of(summary) == 30
    assert sorted(map(int, re.findall(r"row (\d+)", " ".join(summary["notes"])))) == left_out


@pytest.mark.parametrize(
    ("text", "row", "with_it", "without_it"),
    [
        ("n,v / Shell,100 / BP,250 / Total,70", 4, 420, 350),
        ("id,n,v / 1,Shell,100 / 2,BP,250 / 3,Total,70", 4, 420, 350),
        ("n,v / Shell,100 / BP,250 / Total,250", 4, 600, 350),
        ("n,v / Asia,123 / Europe,456 / World,579", 4, 1158, 579),
        ("n,v / a,10 / b,20 / Total,30 / Target,50", 5, 80, 30),
        ("n,v / a,10 / b,20 / Std. Dev.,7", 4, 37, 30),
        ("n,memo,v / I1,rent,1250 / I2,fee,311 / I3,,1561 / I4,tea,9", 4, 3131, 1570),
        ("n,v / Aetna,100 / Cigna,250 / All Saints,350", 4, 700, 350),
        ("n,v,units / Jan,1012,3 / Feb,2045,4 / Mar,3511,5 / Q1,6568,12 / Apr,1100,6", 5, 14236, 7668),
        ("n,v / Good,10 / Average,25 / Poor,5", 3, 40, 15),
        ("n,s,v / a,won,10 / b,lost,20 / ,, / Forecast,,45", 5, 75, 30),
    ],
)
def test_two_readings_of_a_row_are_a_question(text, row, with_it, without_it):
    with pytest.raises(ToolError, match=f"Row {row} .*total_rows.*data_rows"):
        summarize(text)
    assert sum_of(summarize(text, data_rows=[row])) == with_it
    assert sum_of(summarize(text, total_rows=[row])) == without_it


@pytest.mark.parametrize(
    ("text", "total"),
    [
        ("n,v / Ann,10 / Max,25 / Bo,5", 40),
        ("n,s,v / Shell,won,100 / Total,lost,70 / BP,won,250", 420),
        ("n,rating,v / a,Good,10 / b,Average,10 / c,Poor,10", 30),
        ("n,v / a,10 / b,20 / c,30", 60),
        ("n,v / a,10 / Total Fitness,7 / b,20 / Total,37", 37),
        ('n,v / a," $ 1,200.00 " / b," $ -   " / c," $   (200.00)"', 1000),
        ("n;v / a;1.200,00 € / b;-   € / c;(200,00) €", 1000),
    ],
)
def test_data_that_resembles_a_summary_counts(text, total):
    assert sum_of(summarize(text)) == total


async def test_rows_can_be_settled_by_their_text(call):
    text = "n,v\nShell,100\nTotal,70\nBP,250\nTotal,5\n"
    assert sum_of(await call("csv_analyze", csv=text, data_labels=["total"])) == 425
    assert sum_of(await call("csv_analyze", csv=text, total_rows=[3, 5])) == 350
    assert "No row below the header" in await call("csv_analyze", csv=text, total_rows=[9])


@pytest.mark.parametrize("name", ["currency", "Deal - Currency of Value", "CurrencyIsoCode", "Währung", "unit"])
async def test_currencies_are_never_added(call, name):
    text = f"stage,Deal - Value,qty,{name}\nwon,5,1,USD\nlost,700,1,JPY\nwon,2,1,usd\n"
    summary = await call("csv_analyze", csv=text)
    assert [each["column"] for each in summary["numeric_columns"]] == ["qty"]
    assert "JPY 700; USD 7" in summary["notes"][0]
    assert "several currencies (JPY, USD)" in await call("lead_pipeline_analyze", csv=text)


def test_converted_amounts_add_up_and_sections_of_currencies_do_not():
    assert sum_of(summarize("v,Amount (EUR),currency / 5,4,USD / 700,4,JPY"), "Amount (EUR)") == 8
    summary = summarize("n,v / a,1 / b,2 / Total USD,3 / c,100 / d,200 / Total JPY,300")
    assert not summary["numeric_columns"] and "several currencies" in summary["notes"][-1]


@pytest.mark.parametrize("status", ["Rejected", "Declined", "Churned", "Sold", "Contract signed", "Not interested"])
async def test_a_status_that_sounds_final_is_a_question(call, status):
    text = f"stage,value\nWon,5\n{status},7\n"
    assert repr(status) in await call("lead_pipeline_analyze", csv=text, won_statuses=["a"], lost_statuses=["b"])
    assert (await call("lead_pipeline_analyze", csv=text, lost_statuses=[status]))["win_rate_percent"] == 50


async def test_an_unknown_status_is_named(call):
    figures = await call("sales_ops_report", csv="stage,value\nProposal,5\nParked,7\n")
    assert figures["open_leads"] == 2 and "count as open: 'Parked'." in figures["notes"][0]


@pytest.mark.parametrize("make", [samples.xlsx, samples.xls, samples.ods])
async def test_workbooks_are_read_by_sheet(call, tmp_path, make):
    deals = [["Deals"], [], ["stage", "value"], ["Won", 1.234], ["Lost", 2], ["Total", 3.234]]
    mixed = [["n", "v"], ["a", (5, "[$USD] 0")], ["b", (700, "[$JPY] 0")]]
    (tmp_path / (name := f"a.{make.__name__}")).write_bytes(make({"Deals": deals, "Mixed": mixed, "Empty": []}))
    assert "Set sheet to one of 'Deals', 'Mixed'." in await call("csv_analyze", path=name)
    figures = await call("lead_pipeline_analyze", path=name, sheet="deals")
    assert figures["total_estimated_value"] == 3.234 and "row 6 ('Total')" in figures["notes"][-1]
    assert "cannot be added" in (await call("csv_analyze", path=name, sheet="Mixed"))["notes"][0]


def test_plain_data_with_gaps_loses_no_row():
    counted = 0
    for seed in range(300):
        pick = random.Random(seed)
        draws = (lambda: pick.choice("abcdef"), lambda: pick.choice("xyz"), lambda: str(pick.randint(1, 9) * 100))  # noqa: B023
        rows = [[draw() if pick.random() < 0.9 else "" for draw in draws] for _ in range(pick.randint(3, 30))]
        rows = [row for row in rows if any(row)]
        with suppress(ToolError):
            summary = summarize("n,s,v\n" + "".join(",".join(row) + "\n" for row in rows))
            assert summary["rows"] == len(rows) or "Left out" in summary["notes"][0]
            counted += summary["rows"] == len(rows)
    assert counted > 285


def dressed_table(pick):
    """A table as a spreadsheet or CRM exports it, and the true sum of column v: None with several currencies."""
    names = ["Acme", "Bolt", "Corvus", "Delta", "Echo", "Fjord", *pick.choice([[], [], ["Total", "Max", "Total Gym"]])]
    draw = pick.choice([lambda: pick.randint(1, 9) * 10, lambda: Decimal(pick.randint(-50_000, 900_000)) / 100])
    money, separator = pick.choice(
        [
            (str, ","),
            (lambda n: f"${n:,.2f}".replace("$-", "-$"), ","),
            (lambda n: f" $ {n:,.2f} " if n > 0 else f" $ ({-n:,.2f})" if n else " $ -   ", ","),
            (lambda n: f"{n:,.2f} €".translate(str.maketrans(",.", ".,")), ";"),
        ]
    )
    columns = ["name", *(each for each in ("region", "stage", "id", "currency") if pick.random() < 0.4), "v"]
    columns.sort(key=lambda each: each not in ("id", "region"))
    codes = pick.choice([["USD"], ["USD"], ["USD", "JPY"]])
    label_column = pick.choice(columns[:2] if len(columns) > 2 else ["name"])
    subtotal = pick.choice([None, None, "Subtotal", "Total", "{} Total", "Total for {}", "Total {}", "", "{}"])
    on_top, gaps, headings = (pick.random() < 0.25 for _ in range(3))

    def line(**cells):
        return [money(cells[each]) if each == "v" and each in cells else cells.get(each, "") for each in columns]

    rows, amounts, used = [], [], set()
    for region in pick.sample(["East", "West", "North", "South"], pick.randint(2, 4)):
        group = [
            draw() if pick.random() < 0.95 else 0
            for _ in range(pick.randint(1 if subtotal and subtotal != "{}" else 2, 5))
        ]
        members = []
        for amount in group:
            amounts.append(amount)
            used.add(code := pick.choice(codes))
            about = {"name": pick.choice(names), "stage": pick.choice(["Won", "Lost", "New"]), "id": len(amounts)}
            members.append(line(region=region, currency=code, v=amount, **about))
        if subtotal is not None:
            members.insert(0 if on_top else len(members), line(v=sum(group), **{label_column: subtotal.format(region)}))
        rows += [line(name=region)] * (headings and subtotal is not None) + members + [[]] * gaps
    figures = {
        "Average": round(Decimal(sum(amounts)) / len(amounts), 2),
        "Minimum": min(amounts),
        "Maximum": max(amounts),
    }
    closing = {pick.choice(["Total", "Grand Total", "TOTAL:", "Sum", "All regions", ""]): sum(amounts)}
    closing = closing if pick.random() < 0.7 else {}
    closing |= pick.choice([{}, {}, {"Average": figures["Average"]}, figures])
    summary = [line(v=value, **{label_column: label}) for label, value in closing.items()]
    rows = summary + rows if pick.random() < 0.2 else rows + summary
    padding = [""] * (len(columns) - 1) * pick.randint(0, 1)
    title = pick.choice([[], [["Sales by region", *padding], []]])
    footer = pick.choice([[], [[], ["For internal use", *padding]], [["Generated by Ann on 2 May", *padding]]])
    out = io.StringIO()
    csv.writer(out, delimiter=separator).writerows([*title, columns, *rows, *footer])
    return out.getvalue(), None if "currency" in columns and len(used) > 1 else sum(amounts)


def outcome(text, truth):
    try:
        summary = profile(Table(text.encode()))
    except ToolError as error:
        assert "total_rows" in str(error), text
        return "doubt"
    sums = [Decimal(str(each["sum"])) for each in summary["numeric_columns"] if each["column"] == "v"]
    notes = " ".join(summary["notes"])
    if truth is None:
        assert not sums and "several currencies" in notes, text
    elif sums != [truth]:
        assert re.search("equals the sum|has no label", notes), f"{text}\n{truth} {sums} {notes}"
        return "doubt"
    return "true"


def test_a_dressed_table_gives_its_true_sum_or_names_the_doubt():
    outcomes = [outcome(*dressed_table(random.Random(seed))) for seed in range(600)]
    assert outcomes.count("true") > 0.75 * len(outcomes)


def test_running_totals_with_ordinary_names_are_a_question():
    with pytest.raises(ToolError, match=r"Row 4 .*row 6 "):
        summarize("n,v / Sales,1000 / Goods,-415 / Margin,585 / Rent,-112 / Left,473 / Tax,-50")


@pytest.mark.parametrize("units", [("Euro", "Japanese Yen", "euros"), ("EUR", "JPY", "hours")])
def test_currencies_are_not_added_under_any_heading(units):
    summary = summarize("n,v,in / a,10,{} / b,2500,{} / c,4,{}".format(*units))
    assert not summary["numeric_columns"] and "JPY 2500" in summary["notes"][0]


def test_amounts_with_no_currency_are_named():
    [note] = summarize("n,v,currency / a,10,USD / b,2500, / c,4,USD")["notes"]
    assert "empty for 1 of the amounts in 'v', which count as USD" in note


async def test_an_open_word_does_not_make_a_status_open(call):
    table = "name,status,value\nA,Won,1\nB,Trial ended,5\nC,No longer interested,9\nD,Not contacted,2\n"
    notes = " ".join((await call("lead_pipeline_analyze", csv=table))["notes"])
    assert "Trial ended" in notes and "No longer interested" in notes and "Not contacted" not in notes
