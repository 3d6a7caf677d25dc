"""A job from end to end, at the command line: a messy CSV becomes a PDF report with a chart."""

import pytest
from pypdfium2 import PdfDocument, PdfImage

from tests.rig import call

MESSY = (
    "Umsätze 2024;;\r\nStand: 30.04.2024;;\r\n;;\r\nDatum;Filiale;Betrag\r\n"
    "15.01.2024;Köln;1.234,50 €\r\n03.02.2024;Bonn;987,25 €\r\n;;\r\n"
    "28.03.2024;Köln;2.000,00 €\r\n02.04.2024;Bonn;-87,25 €\r\nSumme;;4.134,50 €\r\n"
).encode("cp1252")
BY_SHOP = "SELECT Filiale, sum(Betrag) AS Betrag FROM data GROUP BY 1 ORDER BY 2 DESC"
TABLE = "| Filiale | Betrag |\n| --- | --- |\n| Köln | 3234.5 |\n| Bonn | 900 |"


@pytest.mark.long
def test_the_job_replays_and_can_be_undone(rig):
    rig.put({"umsatz.csv": MESSY})
    before = rig.tree()
    model = rig.script(
        call("tools_load", suite="data"),
        call("data_query", path="umsatz.csv", sql=BY_SHOP),
        call("data_chart", path="umsatz.csv", sql=BY_SHOP, to="out/chart.png", unit="EUR"),
        call("tools_load", suite="documents"),
        call(
            "document_create",
            path="out/report.pdf",
            markdown=f"# Sales\n\n{TABLE}\n\n![By shop](out/chart.png)",
        ),
    )
    assert rig.json("run", "Report on the sales.", "--model", model)["status"] == "done"
    with rig.nava() as nava:
        steps = nava.state("latest").steps
        assert [step.outcome for step in steps] == ["done"] * 5
        assert steps[1].receipt.output.startswith(TABLE) and "'Summe | " in steps[1].receipt.output
        assert nava.replay("latest").identical and nava.verify().faults == ()
    with PdfDocument(rig.workspace / "out/report.pdf") as report:
        assert "Köln 3234.5" in report[0].get_textpage().get_text_range()
        pictures = [each for each in report[0].get_objects() if isinstance(each, PdfImage)]
        assert [each.get_px_size() for each in pictures] == [(1600, 900)]
    rig.undo()
    assert rig.tree() == before
