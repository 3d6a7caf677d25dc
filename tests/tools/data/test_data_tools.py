import csv
import json
import sqlite3
import threading
import zipfile
from contextlib import closing

import pytest
from PIL import Image
from python_calamine import CalamineWorkbook

from tests.made_up import shaped
from tests.rig import call, outcomes, outputs, wait_for

SALES = "town,amount\nKöln,10.5\nBonn,20\nKöln,1\n"
ENDLESS = "SELECT sum(hash(a.range, b.range)) FROM range(10000000) a, range(10000000) b"


def query(sql, path="sales.csv", **more):
    return call("data_query", path=path, sql=sql, **more)


def export(to, sql="FROM data", **more):
    return call("data_export", path="sales.csv", sql=sql, to=to, **more)


def update(sql, path="shop.db"):
    return call("data_update", path=path, sql=sql)


def shop(rig, script=""):
    db = sqlite3.connect(rig.workspace / "shop.db", isolation_level=None)
    db.executescript(
        f"{script}; CREATE TABLE towns (town TEXT PRIMARY KEY, people INT, since DATE, flag BLOB);"
        "INSERT INTO towns VALUES ('Köln', 1000, '2020-01-02', x'00ff'), ('Bonn', 300, NULL, NULL),"
        "('', NULL, NULL, NULL); CREATE VIEW big AS SELECT town FROM towns WHERE people > 500"
    )
    return closing(db)


def test_tables_schemas_joins_and_profiles(rig):
    odd = "".join(f"{town},{n}\n" for n, town in enumerate(["Köln", "koln", "Bonn"] * 5))
    rig.put({"sales.csv": SALES, "a[1]*.csv": f"town,n\n{odd}Bonn,9000\nBonn,9000\n"})
    joined = "SELECT town, sum(amount * people) r FROM data JOIN s.towns USING (town) GROUP BY 1"
    with shop(rig, "PRAGMA journal_mode = WAL"):  # Its rows are in the log alone.
        before = rig.tree()
        state = rig.run(
            query(f"{joined} ORDER BY 1", others={"s": "shop.db"}),
            call("data_describe", path="shop.db"),
            query("FROM towns", "shop.db"),
            call("data_profile", path="a[1]*.csv"),
            query("PIVOT data ON town USING sum(amount)"),
            query("FROM range(1000000000000)", limit=2),
            query("FROM data", "shop.db"),
            query("SELECT amont FROM data"),
            lambda: rig.put({"sales.csv": SALES + "Ulm,100\n"}),
            [query("SELECT sum(amount) FROM data;"), query("DESCRIBE data")],
            update("DELETE FROM towns"),
        )
        assert rig.tree().keys() == before.keys()
    said = outputs(state)
    assert said[0] == "| town | r |\n| --- | --- |\n| Bonn | 6000 |\n| Köln | 11500 |\n[2 row(s)]"
    assert 'towns, 3 row(s): "town" VARCHAR, "people" BIGINT, "since" DATE, "flag" BLOB' in said[1]
    assert "Table big, 1 row(s)" in said[1] and "|  | NULL | NULL | NULL |" in said[2]
    for finding in (
        "1 row(s) are copies",
        "2 value(s) are far from the rest: 9000",
        "'Köln', 'koln'",
    ):
        assert finding in said[3]
    assert "| 20 | 11.5 |" in said[4] and "| 1 |\n[The first 2 rows." in said[5]
    assert "The tables are towns, big." in said[6] and "amount" in said[7]
    assert "| 131.5 |" in said[8] and "| amount | DOUBLE |" in said[9]
    assert "another program has it open" in said[10]


def test_sql_reaches_only_the_files_that_the_gateway_has_passed(rig):
    rig.put(
        {"sales.csv": SALES, "hr/pay.csv": "pay\n98765\n", "credentials.json": '{"a": "98765"}'}
    )
    (rig.workspace / "plain.json").symlink_to("credentials.json")
    (rig.base / "outside.csv").write_text("pay\n98765\n")
    pay, sales, before = rig.workspace / "hr/pay.csv", rig.workspace / "sales.csv", rig.tree()
    refused = {
        f"FROM '{pay}'": "cannot open files",
        f"FROM read_text('{pay}')": "read_text() is closed",
        f"""FROM system.main."GLOB" /**/ ('{rig.base}/*')""": "glob() is closed",
        f"FROM enable_profiling(save_location = '{sales}')": "is closed",
        f"COPY (SELECT 1) TO '{sales}'": "Give one SELECT",
        f"COPY (PIVOT data ON town) TO '{sales}'": "",
        "SET enable_external_access = true": "Give one SELECT",
        f"SELECT 1; ATTACH '{rig.base}/new.db'": "Give one SELECT",
    }
    names = "lock_configuration enable_external_access autoinstall_known_extensions memory_limit"
    settings = "SELECT " + ", ".join(f"current_setting('{name}')" for name in names.split())
    state = rig.run(
        *(step for at, sql in enumerate(refused) for step in (query(sql), query(f"SELECT {at}"))),
        query("FROM data", "hr/pay.csv"),
        query("FROM x", others={"x": "../outside.csv"}),
        query(settings),
        query("FROM data", "plain.json"),
        query("FROM x", others={"x": "credentials.json"}),
        update(f"ATTACH '{rig.base}/new.db' AS other", "new.db"),
        settings={"policy": {"deny": [{"read": "hr/**"}]}},
    )
    said = outputs(state)
    for at, cause in enumerate(refused.values()):
        assert outcomes(state)[2 * at] == "failed" and cause in said[2 * at]
    assert outcomes(state)[-6:] == ["denied", "denied", "done", "failed", "failed", "failed"]
    assert "| true | false | false | 1.8 GiB |" in said[-4]
    assert "holds secrets" in said[-3] and "holds secrets" in said[-2]
    assert "98765" not in "".join(said) and rig.tree() == before
    assert not (rig.base / "new.db").exists()


def test_exports_hold_the_same_values_and_no_formula(rig):
    texts = ["=1+1", "+SUM(A1)", "-2+3", "@x", " =1", "{=A1}", "<r><t>x</t></r>", "007", "-5"]
    rig.put({"sales.csv": SALES, "theirs.csv": "a\n1\n"})
    before = rig.tree()
    risky = f"""SELECT unnest({texts}) "=h", -1.5 n, 1234567890123456789 id, DATE '2024-01-02' d"""
    kinds = ("csv", "tsv", "xlsx", "parquet", "json", "jsonl", "db")
    state = rig.run(
        *(export(f"out/a.{kind}") for kind in kinds),
        *(query("SELECT sum(amount), max(town) FROM data", f"out/a.{kind}") for kind in kinds),
        export("out/a.csv", risky),
        export("out/a.xlsx", risky),
        export("out/a.db", risky, table="risky"),
        export("theirs.csv"),
        export("theirs.csv", overwrite=True),
        export("out/a.db"),
    )
    assert outcomes(state) == ["done"] * 17 + ["failed", "done", "failed"], outputs(state)
    assert all("| 31.5 | Köln |" in each for each in outputs(state)[7:14])
    header, *rows = csv.reader(rig.text("out/a.csv").splitlines())
    assert header[0] == "'=h" and rows[0][1] == "-1.5" and "5 cell(s) got a '" in outputs(state)[14]
    assert [row[0] for row in rows] == [f"'{each}" for each in texts[:5]] + texts[5:]
    saved = CalamineWorkbook.from_path(rig.workspace / "out/a.xlsx")
    sheet = saved.get_sheet_by_index(0, load_merged_cells=False).to_python()
    assert [row[0] for row in sheet] == ["=h", *texts]
    assert list(map(str, sheet[1][1:])) == ["-1.5", "1234567890123456789", "2024-01-02"]
    with zipfile.ZipFile(rig.workspace / "out/a.xlsx") as book:
        assert b"</f>" not in book.read("xl/worksheets/sheet1.xml")
    assert json.loads(rig.text("out/a.json"))[0] == {"town": "Köln", "amount": 10.5}
    rig.undo()
    assert rig.tree() == before


def test_a_change_to_sqlite_is_whole_and_can_be_undone(rig):
    with shop(rig):
        before = rig.tree()
    state = rig.run(
        update("UPDATE towns SET people = 1; INSERT INTO towns (town) VALUES ('Bonn')"),
        update("DELETE FROM towns; COMMIT; nonsense"),
        update(
            "UPDATE towns SET people = people + 1 WHERE people;"
            "INSERT INTO towns (town) VALUES ('a;b')"
        ),
    )
    assert outcomes(state) == ["failed", "failed", "done"]
    assert "UNIQUE" in outputs(state)[0] and "3 row(s) changed" in outputs(state)[2]
    with closing(sqlite3.connect(rig.workspace / "shop.db")) as db:
        assert db.execute("SELECT count(*), sum(people) FROM towns").fetchall() == [(4, 1302)]
    rig.undo()
    assert rig.tree() == before


@pytest.mark.long
def test_charts_and_files_that_are_refused(rig):
    def chart(kind, sql, to=None):
        return call(
            "data_chart",
            path="sales.csv",
            sql=sql,
            kind=kind,
            to=to or f"{kind}.png",
            title=r"$\x$ <b>",
        )

    rig.put({"sales.csv": SALES, "fake.xlsx": "a,b", "cut.parquet": b"PAR1\0\0"})
    with zipfile.ZipFile(rig.workspace / "many.xlsx", "w") as many:
        for number in range(10_001):
            many.writestr(str(number), "")
    with (rig.workspace / "vast.csv").open("wb") as vast:
        vast.write(b"a,b\n")
        vast.truncate(11 << 30)
    state = rig.run(
        chart("pie", "FROM data"),
        chart("histogram", "SELECT amount FROM data"),
        chart(
            "line",
            "SELECT DATE '2024-01-01' + range::INT, range, NULL::INT FROM range(90)",
            "l.svg",
        ),
        chart("bar", "SELECT amount, town FROM data"),
        chart("bar", "SELECT range, 1 FROM range(61)"),
        *(
            query("FROM data", name)
            for name in ("fake.xlsx", "cut.parquet", "many.xlsx", "vast.csv", "sale.csv")
        ),
    )
    assert outcomes(state)[:3] == ["done"] * 3, outputs(state)
    causes = (
        "then from 1 to 8 of numbers",
        "1 to 60 rows",
        "what a .xlsx",
        "cut.parquet: ",
        "limit is 10,000",
        "limit is 10,240 MB",
        "sales.csv",
    )
    for cause, said in zip(causes, outputs(state)[3:], strict=True):
        assert cause in said
    assert Image.open(rig.workspace / "pie.png").size == (1600, 900)
    assert "<b>" not in rig.text("l.svg") and not rig.exists("bar.png")
    (rig.workspace / "vast.csv").unlink()


def test_switches_and_suites_close_the_tools(rig):
    rig.put({"sales.csv": SALES})
    writers = (
        export("a.csv"),
        update("CREATE TABLE t (a)"),
        call("document_create", path="a.pdf", markdown="a"),
    )
    state = rig.run(*writers, settings={"security_switches": {"enable_code_mutation": False}})
    assert outcomes(state) == ["denied"] * 3
    closed = {"suites": {"data": {"enabled": False}, "documents": {"assigned_roles": ["document"]}}}
    assert outcomes(rig.run(query("FROM data"), writers[2], settings=closed)) == ["denied"] * 2


def test_the_kill_switch_ends_a_query_and_what_the_user_saved_meanwhile_stays(rig, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(rig.base))

    def kill():
        wait_for(lambda: list(rig.base.glob("nava-worker-*/*.parquet")), 60)
        rig.put({"a.csv": "mine"})
        with rig.nava() as nava:
            nava.kill("test")

    rig.put({"sales.csv": SALES})
    (killer := threading.Thread(target=kill)).start()
    state = rig.run(export("a.csv", ENDLESS), settings={"budget": {"max_seconds": 90}})
    killer.join()
    assert state.summary().status == "stopped"
    assert "Stopped" in outputs(state)[0] and rig.text("a.csv") == "mine"
    assert not list(rig.base.glob("nava-worker-*"))


def test_a_date_in_sqlite_keeps_its_time_and_its_zone(rig):
    row = "'2024-01-01 10:30', '2024-01-01T23:30:00+02:00'"
    shop(rig, f"CREATE TABLE t (a DATE, b TIMESTAMP); INSERT INTO t VALUES ({row})").thing.close()
    assert "| 2024-01-01 10:30 | 2024-01-01T23:30:00+02:00 |" in rig.output(
        query("FROM t", "shop.db")
    )


def test_no_cut_leaves_part_of_a_key_unmasked(rig):
    key = shaped("key")
    title, long = f"{'Exported by hand. ' * 3}{key}", f"{'a ' * 985}{key}"
    rig.put({"sales.csv": f"{title}\nk,v,n\n" + f"Bearer {key},{long},1\n" * 2})
    state = rig.run([query("FROM data"), call("data_profile", path="sales.csv")])
    assert all("NAVA_MASKED" in said and key[4:20] not in said for said in outputs(state))


def test_a_mask_is_neither_stored_nor_searched_for(rig):
    rig.put({"sales.csv": SALES})
    mask = "'NAVA_MASKED_EMAIL_3fa1c9'"
    state = rig.run([query(f"FROM data WHERE town = {mask}"), update(f"CREATE TABLE t AS {mask}")])
    assert outcomes(state) == ["denied"] * 2 and "holds a mask" in outputs(state)[1]


def test_hints_for_a_file_that_is_not_read_are_not_passed_over(rig):
    rig.put({"sales.csv": SALES})
    said = rig.output(query("FROM data", hints={"decimal": ",", "only_for": "sale.csv"}))
    assert said == "hints.only_for has to be one of these: sales.csv."


@pytest.mark.long
def test_a_secret_reaches_neither_a_chart_nor_an_export(rig):
    key = shaped("key")
    rig.put({"sales.csv": f"who,token,amount\nann@example.test,{key},1\nBonn,none,2\n"})
    charts = [
        call("data_chart", path="sales.csv", sql=sql, to=f"{number}.svg")
        for number, sql in enumerate(
            (
                "SELECT token, amount FROM data UNION SELECT who, amount FROM data",
                "PIVOT (SELECT 'all' AS a, token, amount FROM data) ON token USING sum(amount)",
            )
        )
    ]
    exports = export("all.xlsx"), export("some.csv", "SELECT who, amount FROM data")
    state = rig.run(*charts, *exports, settings={"masking": {"filters": ["email"]}})
    assert outcomes(state) == ["done", "done", "failed", "done"]
    drawn = rig.text("0.svg"), rig.text("1.svg")
    assert all("NAVA_MASKED" in each and key[:20] not in each for each in drawn)
    assert "Bonn" in drawn[0] and "ann@" not in drawn[0]
    assert "column token holds a secret" in outputs(state)[2] and not rig.exists("all.xlsx")
    assert "ann@example.test,1" in rig.text("some.csv")
