"""The scratchpad, deliverables and SQL tables."""

import pytest

from nava import Context, tool
from nava.domain.errors import ToolError
from nava.domain.labels import PUBLIC, Label
from nava.projections.tables import Tables
from tests.rig import call, outcomes, outputs, read, write


def sql(statement, **more):
    return call("table_sql", sql=statement, **more)


class Team:
    def __init__(self):
        self.changes = []
        self.tables = Tables(self.changes)

    def __call__(self, statement, agent="a", label=PUBLIC, private=False):
        rows, self.label, change = self.tables.run(
            statement, agent, label, private=private, stop=bool
        )
        if change:
            self.changes.append((agent, type(change).model_validate_json(change.model_dump_json())))
        return rows.rows


@pytest.fixture
def team():
    team = Team()
    team("create table t (id integer primary key, v unique)")
    team("insert into t (v) values ('one'), ('two')")
    team("create table mine (id integer primary key, v unique)", private=True)
    team("insert into mine (v) values ('hidden')")
    return team


@pytest.mark.parametrize(
    "statement",
    [
        "select * from mine",
        "select count(*) from MAIN.[Mine]",
        "select v from (select 1 v) natural full join mine",
        "select t.id from t join mine using (v)",
        "insert into t (v) select v from (select 1 v) natural full join mine",
        "select sql from (select 1 sql) natural full join sqlite_master",
        "select name from (select 1 name) natural full join sqlite_temp_master",
        "explain create table x (a)",
        "insert into t select * from mine",
        "create table copy as select * from mine",
        "update t set v = (select max(v) from mine)",
        "delete from mine",
        "alter table mine add column x",
        "create index i on mine (v)",
        "select sql from sqlite_schema",
        "create table s as select sql from sqlite_master",
        "select * from pragma_table_info('mine')",
        "drop table t",
        "alter table t rename to u",
        "alter table t rename column v to w",
        "alter table t drop column v",
        "create view w as select 1",
        "create trigger g after insert on t begin select 1; end",
        "create temp table x (a)",
        "create table temp.x (a)",
        "create table k (a primary key) without rowid",
        "create table k (a, _rowid_ as (5))",
        "alter table t add column _rowid_ as (5)",
        "attach 'x.db' as x",
        "vacuum into 'x.db'",
        "pragma writable_schema = on",
        "commit",
        "select 1; select 2",
        "select zeroblob(2000000)",
    ],
)
def test_what_another_agent_cannot_do(team, statement):
    with pytest.raises(ToolError):
        team(statement, "b")
    assert team("select v from t", "b") == [("one",), ("two",)] and len(team("", "b")) == 1
    assert team("select v from mine") == [("hidden",)]


def test_a_rebuild_gives_the_same_rows_whatever_the_time_and_chance(team):
    for statement in (
        "alter table t add column at default 0",
        "create table r (a default (random()), b default current_timestamp, c, d as (c || 'x'))",
        "insert into r (c) values (randomblob(4) is null), (1.0), (9e999), (x'41'), (null)",
        "update t set at = strftime('%f', 'now') || random(), v = v || '!'",
        "replace into t (id, v) values (7, 'one!')",
        "update t set id = id + 10 where id = 2",
        "create table c as select random() r, value from json_each('[1, 2]')",
        "create table if not exists c (x)",
        "create unique index i on c (r)",
        "delete from c where value = 1 returning r",
    ):
        team(statement)
    again = Team()
    again.changes += team.changes
    for table, count in (("t", 2), ("r", 5), ("c", 1)):
        query = f"select rowid, * from {table}"
        assert repr(again(query)) == repr(team(query)) and len(team(query)) == count
    assert [id_ for (id_,) in team("select id from t order by 1")] == [7, 12]


def test_a_label_goes_with_the_rows(team):
    marked = Label("confidential", "a page")
    team("insert into t (v) values ('x')", label=marked)
    team("create table u as select * from t", "b")
    for query in ("select * from u", "select v from (select 1 v) natural full join u"):
        team(query, "c")
        assert team.label == marked


def test_they_outlast_a_resume_and_go_into_a_fork(rig):
    state = rig.run(
        [sql("create table t (a)"), sql("insert into t values (random())"), sql("select a from t")],
        call("scratchpad", key="plan", text="first"),
        write("report.md", "x"),
        call("scratchpad", key="plan", text="second"),
        call("scratchpad"),
    )
    assert (
        "The team's: plan" in outputs(state)[-1] and "Files made: report.md" in outputs(state)[-1]
    )
    [row] = rig.json("memory", "tables", state.id, "select a from t")
    assert str(row["a"]) in outputs(state)[2]
    assert rig.json("show", state.id)["deliverables"] == ["report.md"]
    script = rig.script(sql("select a from t"), call("scratchpad", key="plan"))
    with rig.nava(model=script) as nava:
        fork, _ = nava.fork(state.id, 4, rig.base / "fork", "Go on.")
        assert outputs(nava.state(fork.run_id)) == [outputs(state)[2], "first"]
        assert nava.replay(fork.run_id).identical and nava.invariants().ok


@pytest.mark.long
def test_an_endless_statement_is_stopped(rig):
    endless = "with recursive n(i) as (select 1 union all select i + 1 from n) select max(i) from n"
    state = rig.run(sql(endless), settings={"budget": {"max_seconds": 2}})
    assert outcomes(state) == ["failed"] and "interrupted" in outputs(state)[0]


def test_a_python_tool_has_shared_and_private_memory(rig):
    @tool(risk="read")
    def count(context: Context) -> str:
        """Count."""
        context.private["n"] = context.private.get("n", "") + "|"
        context.shared["last"] = context.agent_id
        return f"{context.private['n']} {dict(context.shared)} {context.recall('nothing')}"

    state = rig.run(call("count"), call("count"), call("scratchpad", key="n"), tools=[count])
    assert outputs(state)[1] == "|| {'last': 'main'} []" and outcomes(state)[2] == "failed"


def test_an_error_that_quotes_a_row_has_its_label(rig):
    rig.put({"hr.txt": "x"})
    state = rig.run(
        read("hr.txt"),
        [sql("create table t (v)"), sql("insert into t values ('salaries')")],
        sql("select json_extract('{}', v) from t"),
        settings={"flow": {"labels": [{"read": "hr.txt", "level": "confidential"}]}},
    )
    assert "salaries" in outputs(state)[-1] and outcomes(state)[-1] == "failed"
    assert state.steps[-1].receipt.label.level == "confidential"


def test_names_and_columns_as_people_write_them(team):
    for name in ("Ärger", "ärger"):
        team(f"create table {name} (id integer primary key autoincrement, a)")
        team(f"insert into {name} (a) values ('{name}')")
    team("alter table Ärger add column n not null default 0 check (n >= 0)")
    team("alter table Ärger add column next as (n + 1)")
    team("update ÄRGER set n = 4")
    assert team("select * from Ärger") == [(1, "Ärger", 4, 5)]
    assert team("select * from ärger") == [(1, "ärger")]


def test_a_result_is_cut_before_it_fills_the_memory(team):
    endless = "with recursive n(i) as (select 1 union all select i from n) select {} from n"
    assert len(team(endless.format("i"))) == 500
    assert len(team(endless.format("zeroblob(1000000)"))) == 5
