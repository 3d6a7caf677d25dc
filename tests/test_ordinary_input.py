"""What the guards must leave alone."""

import base64
import hashlib
from importlib.util import find_spec

import pytest

from nava.domain.conversation import Reply, Usage, UserText
from nava.domain.policy import Rule
from nava.domain.secrets import Masker
from nava.projections.context import Context
from tests.rig import call, needs, outcomes, outputs, sandboxed, shell

with_data = needs(find_spec("duckdb"), "the data extra")


def test_a_long_name_is_no_line_of_a_key():
    text = "useGetAllOrdersByCustomerIdAndStoreIdForTheCurrentYearLazyQuery2,\n  useState,\n"
    assert Masker(bytes(32)).mask(text) == text


def test_a_name_with_a_dollar_sign_is_no_variable():
    assert Rule(read="$RECYCLE.BIN/**").read
    with pytest.raises(ValueError, match="variables"):
        Rule(read="$HOME/.ssh/**")


def test_a_count_that_falls_at_a_new_turn_may_only_have_lost_its_thinking():
    context = Context("", (), [UserText("a" * 30_000)])
    context.counted(Usage(input_tokens=7600))
    context.add(Reply(text="b" * 2000))
    assert context.was_truncated(Usage(input_tokens=6400))
    context.add(UserText("Go on."))
    assert not context.was_truncated(Usage(input_tokens=6400))
    assert context.was_truncated(Usage(input_tokens=7600))


@sandboxed
def test_what_a_later_turn_was_granted_lasts_until_it_is_taken_out(rig, monkeypatch):
    monkeypatch.setenv("COLOUR", "green")
    more, turn = rig.yaml({"sandbox": {"pass_env": ["COLOUR"]}}), (shell("echo $COLOUR"), "Done.")
    rig.run("Done.", *turn * 3)
    rig.resume(objective="One.", config=more)
    rig.resume(objective="Two.")
    more.write_text("")
    assert ["green" in said for said in outputs(rig.resume(objective="Three."))] == [
        True,
        True,
        False,
    ]


@with_data
@pytest.mark.long
def test_a_row_of_dashes_is_data_and_digests_are_exported(rig):
    digests = (base64.b64encode(hashlib.sha384(bytes(n)).digest()).decode() for n in range(9))
    rig.put({"ages.csv": "age,a,b\nUnder 5,-,-\n5-9,3,4\n10-14,5,6\n"})
    rig.put({"sums.csv": "\n".join(["sha384", *digests])})
    state = rig.run(
        call("data_query", path="ages.csv", sql="SELECT age FROM data"),
        call("data_export", path="sums.csv", sql="FROM data", to="out.csv"),
        role="data",
    )
    assert outcomes(state) == ["done"] * 2 and "Under 5" in outputs(state)[0]
    assert (
        "units" not in outputs(state)[0]
        and rig.text("out.csv").split() == rig.text("sums.csv").split()
    )


@with_data
@pytest.mark.long
@pytest.mark.parametrize("foot", ["", "Grand Total,,{}\n"])
def test_subtotals_in_the_middle_of_a_large_file_are_not_counted(rig, foot):
    rows = [f"North,{'x' * 200}{n},{n % 97}\n" for n in range(11_000)]
    part = sum(n % 97 for n in range(11_000))
    body = ["region,item,amount\n", *rows, f"North,Total,{part}\n", *rows, foot.format(2 * part)]
    rig.put({"sales.csv": "".join(body)})
    query = call("data_query", path="sales.csv", sql="SELECT sum(amount) FROM data")
    said = rig.output(query, role="data")
    assert str(2 * part) in said and str(3 * part) not in said
