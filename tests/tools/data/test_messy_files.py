"""Files as people save them give the right values, or a message that names the cause."""

import json
from datetime import date, datetime
from io import BytesIO

import pytest
from xlsxwriter import Workbook

from nava.domain.errors import ToolError
from nava.tools.data import DataQuery, delimited, large
from nava.tools.data.reading import Hints, Source

CLEAN = "day,town,zip,amount\n2024-01-15,Köln,01234,1234.5\n2024-02-03,Bonn,98765,-87.25\n"
TABLE = [
    "day | town | zip | amount",
    "2024-01-15 | Köln | 01234 | 1234.5",
    "2024-02-03 | Bonn | 98765 | -87.25",
]
GERMAN = (
    "day;town;zip;amount\r\n15.01.2024;Köln;01234;1.234,50 €\r\n03.02.2024;Bonn;98765;-87,25 €\r\n"
)


@pytest.fixture
def ask(tmp_path, monkeypatch):
    """The tool's work, in this process. It gives the rows and the notes."""
    monkeypatch.chdir(tmp_path)

    def ask(content, sql="FROM data", name="a.csv", **hints):
        (path := tmp_path / name).write_bytes(
            content if isinstance(content, bytes) else content.encode()
        )
        text = DataQuery(path=name, sql=sql).work([Source("data", name, path, Hints(**hints))])
        lines = text.split("\n")
        rows = [line[2:-2] for line in lines if line.startswith("|") and "---" not in line]
        return rows, "\n".join(lines[len(rows) + 2 :])

    return ask


@pytest.mark.parametrize(
    ("content", "note"),
    [
        (CLEAN, ""),
        (CLEAN.encode("utf-8-sig"), ""),
        (CLEAN.replace(",", "\t").encode("utf-16"), ""),
        (CLEAN.replace("\n", "\r"), ""),
        (CLEAN.replace(",", " | "), ""),
        (GERMAN.encode("cp1252"), "Windows-1252"),
        ("sep=;\n" + GERMAN, "decimal comma"),
        ("Sales, 2024\nMade by:,Accounts\n\n" + CLEAN, "2 row(s) above the table: 'Sales | 2024'"),
        (CLEAN.replace("\n", "\n,,,\n\n"), ""),
        (CLEAN.replace("\n", ",,\n"), ""),
        ("".join(f",{line}\n" for line in CLEAN.split()), ""),
        (CLEAN + "Total,,,1147.25\n\nSource: the till\n", "row 4 'Total | 1147.25'"),
        (CLEAN.replace("amount\n", "amount\n,,,EUR\n"), "a row of units"),
        (CLEAN.replace("amount\n", "amount\n,,-,$\n"), "a row of units"),
        (CLEAN + ",,,1147.25\n", "1 row(s) of totals"),
        (CLEAN + "Total,,,999\n", "Row 4 does not show the sum"),
        (CLEAN.replace("\n2024-02", "\nday,town,zip,amount\n2024-02"), "repeat(s) of the header"),
        (CLEAN.replace("1234.5", '"$1,234.50"').replace("-87.25", "($87.25)"), "In $."),
        (CLEAN.replace("1234.5", "1'234.5").replace("-87.25", "87.25-"), ""),
        (CLEAN.replace("2024-01-15", "15/01/2024").replace("2024-02-03", "3/2/24"), "day first"),
        (CLEAN.replace("2024-01-15", "1/15/2024").replace("2024-02-03", "2/3/2024"), "month first"),
        (CLEAN.replace("2024-01-15", "15-Jan-24").replace("2024-02-03", '"Feb 3, 2024"'), ""),
    ],
    ids=lambda each: str(each)[:24],
)
def test_a_file_gives_the_same_table_however_it_was_saved(ask, content, note):
    rows, notes = ask(content)
    assert rows == TABLE and note in notes


@pytest.mark.parametrize(
    ("content", "count_and_sum"),
    [
        ("v\n1,5\n2,25\n", "2 | 3.75"),
        ("k,v\na,1.234\nb,2.000\n", "2 | 3.234"),
        ("k;v;w\na;1.234;0,5\nb;2.000;1\n", "2 | 3234"),
        ("k;v\na;1 234,5\nb;1\xa0000\n", "2 | 2234.5"),
        ('k,v\na,"12,34,567.5"\nb,1e3\n', "2 | 1235567.5"),
        ("k,v\na,12.5%\nb,7%\n", "2 | 0.195"),
        ("k,v\na,N/A\nb,2\nc,-\nd,\n", "4 | 2"),
        ("k,v\na,1\nb,2\nSubtotal,3\nc,4\nd,5\nSubtotal,9\nGrand Total,12\n", "4 | 12"),
        ("k,v\nTotal,3\na,1\nb,2\n", "2 | 3"),
        ("k,v\na,1\nb,2\nTotal Wine,7\n", "3 | 10"),
        ("k,v\nTotal Wine,7\nb,7\n", "2 | 14"),
        ("k,v\na,1\nb,2\nEast Total,3\nc,4\nWest Total,4\n", "3 | 7"),
        ("k,a,b,c,v\na,b,c,d,1\na,b,c,d,2\n,,,Total due,3\n", "2 | 3"),
        ("k,v\na,1\nb,2\nTotal,3\nAverage,1.5\n", "2 | 3"),
        ("k,v\nGood,1\nAverage,2\nPoor,3\n", "3 | 6"),
        ("k,v\nAnn Lee,1\n\nBob Ray,\n", "2 | 1"),
        ("Account;123\nOwner;Ann\n\nk;v\na;5,5\nb;6\n", "2 | 11.5"),
        ("k,v\na,USD 5\nb,6 USD\n", "2 | 11"),
        ("k,w,v\na,x,1\nTotal,oil,5\n", "2 | 6"),
        ("id,k,note,v\n1,Cola,,3\n2,Dim Sum,,3\n3,Tea,,4\n", "3 | 10"),
        ("k,year,v,share\na,2024,1,0.2\nb,2024,2,0.7\nTotal,2024,3,0.4\n", "2 | 3"),
        ("k,v\na,1\nb,2\nAll,3\n", "2 | 3"),
        ("k,v\nNone,1\nSome,2\nAll,4\n", "3 | 7"),
        ("a,b,c,k,v\nx,y,z,a,1\nx,y,z,b,2\nx,y,z,Total,3\n", "2 | 3"),
        ("k,v,w\na,1,.1\nb,2,.3\nA Total,3,.2\nc,4,.1\nd,5,.3\nB Total,9,.2\n", "4 | 12"),
        ("k,v\na,5\nb,-5\nTotal,0\n", "2 | 0"),
        ("k,v\na,0.001\nb,0.002\nTotal Wine,0.007\n", "3 | 0.01"),
        ("k,v,note\na,1\nb,2\nc,3,late\n", "3 | 6"),
        ("k,v,w\na,,\nb,2,3\nc,3,4\nd,,\n", "4 | 5"),
        ("k,v\na,1\n\nb,n/a\nc,3\n", "3 | 4"),
        ('k,v\n"two\nlines, ""quoted""",1\n#3,2\n', "2 | 3"),
        (",k,v\n0,a,1\n1,b,2\n", "2 | 3"),
        ("k,v\n" + "a,0.1\n" * 1000, "1000 | 100"),
        ("k,v\n" + "a,1\n" * 30_000 + "b,0.5\n", "30001 | 30000.5"),
    ],
    ids=lambda each: each[:24],
)
def test_no_row_is_lost_or_counted_twice(ask, content, count_and_sum):
    assert ask(content, "SELECT count(*), sum(v) FROM data")[0][1] == count_and_sum


@pytest.mark.parametrize(
    ("content", "cause", "hints", "value"),
    [
        ("k;v\na;1.234\n", "'1.234' may have decimals or thousands", {"decimal": ","}, "1234"),
        ("v\n1.234\n2.500\n", "hints.decimal", {"decimal": ","}, "2500"),
        ("k,v\na,12.500 €\nb,900 €\n", "hints.decimal", {"decimal": ","}, "12500"),
        ('k,v\na,"1,234"\n', "hints.decimal", {"decimal": ","}, "1.234"),
        ("k,v\n1,01/02/2024\n", "day or month first", {"dates": "day_first"}, "2024-02-01"),
        ("k,v\na,1\nTotal,5\n", "Row 3, 'Total | 5', looks like a total", {"totals": "keep"}, "5"),
        ("k,year,v\na,2024,3\nTotal,2024,9\nb,2024,4\n", "like a total", {"totals": "keep"}, "9"),
        ("k,n,v\na,1,3\nb,1,4\nTotal,2,9\nc,1,5\n", "like a total", {"totals": "keep"}, "9"),
        ("d,k,w,v\n2024-01-01,a,x,3\n2024-01-02,Total,,9\n", "a total", {"totals": "keep"}, "9"),
        ("k,v\na,1\nb,2\nc,1,5\n", "Row 4 has cells beyond the header's 2", None, ""),
        ('k,v\n"a,1\nb,2\n', "Row 2 has a quote out of place", None, ""),
        ("k,v\nあ,1\n、,2\n".encode("shift_jis"), "hints.encoding", {"encoding": "shift_jis"}, "2"),
        ("\n\n", "It is empty", None, ""),
    ],
    ids=lambda each: str(each)[:20],
)
def test_what_is_in_doubt_is_refused_until_a_hint_settles_it(ask, content, cause, hints, value):
    with pytest.raises(ToolError) as refusal:
        ask(content, "SELECT max(v) FROM data")
    assert cause in str(refusal.value)
    if hints:
        assert ask(content, "SELECT max(v) FROM data", **hints)[0][1] == value


@pytest.mark.parametrize(
    ("cells", "cause"),
    [("1;2;soon", "'soon'"), ("1.5;2,5", "'1.5' and '2,5'"), ("$5;€6", "not all of its cells")],
)
def test_a_column_that_cannot_be_summed_says_why(ask, cells, cause):
    with pytest.raises(ToolError, match=cause):
        ask(
            "k;v\n" + "".join(f"a;{each}\n" for each in cells.split(";")), "SELECT sum(v) FROM data"
        )


def test_headers_that_are_missing_doubled_or_made_of_years(ask):
    assert ask("a,1\nb,2\n")[0] == ["column1 | column2", "a | 1", "b | 2"]
    assert ask("k,2023,2024\na,1,2\n")[0] == ["k | 2023 | 2024", "a | 1 | 2"]
    assert ask("k,K,\na,b,\n")[0][0] == "k | K_2"
    assert ask(",Q1,,Q2,\nk,n,sum,n,sum\na,1,2,3,4\n")[0][0] == "k | Q1 n | Q1 sum | Q2 n | Q2 sum"
    assert ask("x,y\nk,v\na,1\n", header_row=2)[0] == ["k | v", "a | 1"]


def test_what_may_have_been_misread_is_noted(ask):
    assert "delimiter too many, first row 2" in ask("k,v,note\na,1,234,\nb,2,\n")[1]
    assert "from 1969 to 2068" in ask("k,born\na,01/15/45\n")[1]


def test_codes_keep_their_digits(ask):
    assert ask("k,v\na,12E3\n")[0][1] == "a | 12E3"
    row = "007 | +4915112345678 | 12345678901234567890 | 1.10.2 | ABC 123 | 12E456 | 10.100.200.100"
    assert ask("a,b,c,d,e,f,g\n" + row.replace(" | ", ","))[0][1] == row
    assert ask("k,v\na,1.10\n", text_columns=["v"])[0][1] == "a | 1.10"


@pytest.mark.parametrize(
    ("odd", "answer"),
    [
        ("b,1,0.5,2024-01-01", "20001 | 20001 | 10000.5"),
        ("b,1.5,0.5,2024-01-01", "20001 | 20001.5 | 10000.5"),
        ("b,1,n/a,2024-01-01", "20001 | 20001 | 10000"),
        ("b,1,NaN,2024-01-01", "20001 | 20001 | 10000"),
        (",,,", "20000 | 20000 | 10000"),
        ("k,n,v,day", "20000 | 20000 | 10000"),
        ("Subtotal,10000,5000,", "20000 | 20000 | 10000"),
        ("b,1", "20001 | 20001 | 10000"),
        ("é,1,0.5,2024-01-01".encode("cp1252"), "20001 | 20001 | 10000.5"),
    ],
)
def test_a_large_file_is_not_judged_by_its_ends(ask, monkeypatch, odd, answer):
    monkeypatch.setattr(large, "LARGE_BYTES", 10_000)
    monkeypatch.setattr(large, "END_BYTES", 1000)
    half, odd = b"a,1,0.5,2024-01-01\n" * 10_000, odd if isinstance(odd, bytes) else odd.encode()
    content = b"k,n,v,day\n" + half + odd + b"\n" + half
    assert (
        ask(content, "SELECT count(*), sum(n), sum(v), min(k) FROM data")[0][1] == f"{answer} | a"
    )


@pytest.mark.parametrize(
    "top", ["", "\ufeff", "Sales\n\n\n", "\ufeffsep=,\n\nSales,\n", '"A\nB"\n']
)
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_large_file_loses_no_row_to_its_title(ask, monkeypatch, top, end):
    monkeypatch.setattr(large, "LARGE_BYTES", 5000)
    monkeypatch.setattr(large, "END_BYTES", 1000)
    content = top + "k,v\n" + "".join(f"a,{n}\n" for n in range(1, 2001))
    assert (
        ask(content.replace("\n", end), "SELECT count(*), sum(v) FROM data")[0][1]
        == "2000 | 2001000"
    )


@pytest.mark.parametrize(
    ("foot", "quickly"),
    [
        ("Total,2001000,1000.0\n", True),
        ("\nTotal,,1000\r\nAverage,1000.5,\r\n\r\nSource: Müller & Co\r\n", True),
        (",2001000,1000", True),
        ("\n\n", True),
        ("Total Recall,7,7\n", False),
        ('Total,2001000,1000\n"Note: one\ntwo"\n', False),
    ],
)
def test_a_large_files_foot_is_read_as_a_small_ones(ask, monkeypatch, foot, quickly):
    content = "Sales\nk,n,v\n" + "".join(f"é,{n},0.5\n" for n in range(1, 2001)) + foot
    small = ask(content, sql := "SELECT count(*), sum(n), sum(v) FROM data")
    monkeypatch.setattr(large, "LARGE_BYTES", 5000)
    monkeypatch.setattr(large, "END_BYTES", 1000)
    if quickly:
        monkeypatch.delattr(delimited, "read")
    assert ask(content, sql, name="large.csv") == small
    assert small[0][1] == ("2001 | 2001007 | 1007" if "Recall" in foot else "2000 | 2001000 | 1000")


def workbook(fill):
    with Workbook(out := BytesIO(), {"default_date_format": "dd/mm/yyyy"}) as book:
        fill(book.add_worksheet("Sales 24"))
        book.add_worksheet("Empty")
    return out.getvalue()


def test_a_sheet_with_a_title_merged_cells_errors_and_a_total(ask):
    def fill(sheet):
        sheet.merge_range("B1:F1", "Sales")
        sheet.write_row("B3", ["region", "day", "amount", "fee", "zip"])
        sheet.merge_range("B4:B5", "North")
        sheet.write_column("C4", [date(2024, 2, 1), datetime(2024, 2, 2), date(2024, 2, 3)])
        sheet.write_column("D4", [1.234, "2,5", 3])
        sheet.merge_range("E4:E5", 10)
        sheet.write_formula("E6", "=1/0", None, "#DIV/0!")
        sheet.write_column("F4", ["01234", 98765, 1.5])
        sheet.write("B6", "South")
        sheet.write_row("B7", ["Total", None, "=SUM(D4:D6)"])

    rows, notes = ask(workbook(fill), 'FROM "Sales 24"', name="a.xlsx")
    assert rows == [
        "region | day | amount | fee | zip",
        "North | 2024-02-01 | 1.234 | 10 | 01234",
        "North | 2024-02-02 | 2.5 | NULL | 98765",
        "South | 2024-02-03 | 3 | NULL | 1.5",
    ]
    assert "count once" in notes and "#DIV/0!" in notes and "row 7 'Total" in notes


def test_a_formula_with_no_result_is_not_taken_for_zero(ask):
    with pytest.raises(ToolError, match=r"1 formula\(s\) have no saved result"):
        content = workbook(lambda sheet: sheet.write_column("A1", ["v", 1, 2, "=A2*5", 4]))
        ask(content, "SELECT sum(v) FROM data", name="a.xlsx")


def test_json_as_records_lines_or_inside_an_object(ask):
    records = [{"k": "é", "v": 1, "d": "01-02-2024"}, {"k": "b", "v": 2.5, "late": True}]
    text, lines = json.dumps(records, ensure_ascii=False), "\n".join(map(json.dumps, records))
    for content in (text, text.encode("utf-16"), lines, f'{{"page": 1, "items": {text}}}'):
        assert ask(content, name="a.json")[0][1:] == [
            "é | 1 | 01-02-2024 | NULL",
            "b | 2.5 | NULL | true",
        ]
    with pytest.raises(ToolError, match=r"a\.json: .*Malformed"):
        ask(text[:-9], name="a.json")


def test_a_merged_amount_is_not_taken_for_a_year(ask):
    with Workbook(out := BytesIO()) as book:
        sheet = book.add_worksheet()
        for at, row in enumerate([["id", "year", "v"], [], [], [8, 2023, 5]]):
            sheet.write_row(at, 0, row)
        for column, value in enumerate([7, 2024, 2050]):
            sheet.merge_range(1, column, 2, column, value, book.add_format())
    rows, notes = ask(out.getvalue(), "SELECT count(year), sum(v) FROM data", "a.xlsx")
    assert rows[1] == "3 | 2055" and "in the first column" in notes
