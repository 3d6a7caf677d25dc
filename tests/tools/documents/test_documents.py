import re
import subprocess
import sys
import zipfile
from functools import partial
from io import BytesIO
from itertools import pairwise
from os import abort, getenv
from urllib.request import getproxies

import docx
import pptx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from PIL import Image
from pypdfium2 import PdfDocument

from nava.adapters.workers import Processes
from nava.domain.errors import ToolError
from nava.tools.documents import DocumentCreate, paging
from nava.tools.documents.blocks import parse, plain
from tests.made_up import shaped
from tests.rig import call, outcomes, outputs, sandboxed

KINDS = ("pdf", "docx", "pptx")
MARKUP = '#panic("x") $a$ @b <c> // "d" -- ] \\u{41} &'
REPORT = f"""# Report

## Findings

{MARKUP}

See **this** [page](https://example.org/?a=1&b=2). Привет.

3. Three
   - Inner
4. Four

```python
print(1)
```

## Figures

| Town | Sum |
|---|---|
| Köln | 1,200.5 |

![A picture](my%20picture.png)
"""


def create(path, markdown):
    return call("document_create", path=path, markdown=markdown)


def typeset(source="", path="t.pdf", **more):
    return call("document_typeset", path=path, source=source, **more)


def read(path, **more):
    return call("document_read", path=path, **more)


def png():
    Image.new("RGB", (400, 300), "red").save(out := BytesIO(), "png")
    return out.getvalue()


def test_each_kind_holds_the_markdown_and_its_text_stays_text(rig):
    rig.put({"out/my picture.png": png()})
    before = rig.tree()
    state = rig.run(
        *(create(f"out/r.{kind}", REPORT) for kind in KINDS),
        *(read(f"out/r.{kind}") for kind in KINDS),
        read("out/r.pptx", first=3),
        read("out/r.pdf", first=9),
    )
    pdf, word, slides, last, beyond = outputs(state)[3:]
    for text in (pdf, word, slides):
        for part in (MARKUP, "Привет", "Inner", "print(1)", "1,200.5", "A picture"):
            assert part in text
    assert (
        "4. Four" in pdf and "## Findings" in word and "3. Three\n\n    - Inner\n\n4. Four" in word
    )
    assert "[page](https://example.org/?a=1&b=2)" in word and "| Köln | 1,200.5 |" in slides
    assert last.startswith("[Slide 3 of 3]\n\n## Figures") and "only 1 page" in beyond
    assert docx.Document(rig.workspace / "out/r.docx").core_properties.title == "Report"
    rig.undo()
    assert rig.tree() == before


def test_slides_lose_nothing_and_nothing_leaves_its_slide():
    items = "".join(f"- item{n} with some words after it\n" for n in range(40))
    rows = "".join(f"| row{n} | {'long cell ' * n} |\n" for n in range(25))
    words = " ".join(f"word{n}" for n in range(900))
    code = "".join(f"line{n}\n" for n in range(50))
    markdown = (
        f"## A\n\n{items}\n| a | b |\n|-|-|\n{rows}\n{words}\n\n```\n{code}```\n\n{'字' * 2000}"
    )
    deck = pptx.Presentation(BytesIO(DocumentCreate(path="a.pptx", markdown=markdown).work({})[0]))
    text = "".join(
        " ".join(
            "".join(p.xpath(".//*[local-name()='t']/text()")) for p in slide.element.xpath("//a:p")
        )
        + " "
        for slide in deck.slides
    )
    numbered = r"(?:item|row|word|line)\d+"
    assert re.findall(numbered, text) == re.findall(numbered, markdown) and text.count("字") == 2000
    for slide in deck.slides:
        boxes = sorted((shape.top, shape.top + shape.height) for shape in slide.shapes)
        assert boxes[-1][1] <= deck.slide_height
        assert all(above[1] <= below[0] + 10 for above, below in pairwise(boxes))


def test_any_top_heading_starts_a_slide():
    slides = paging.slides(parse("# One\n\n- a\n\n# Two\n\n## Three\n\nb\n\n---\n\nc"))
    assert [plain(each.title) for each in slides] == ["One", "Two", "Three", ""]


@pytest.mark.parametrize(
    ("markdown", "cause"),
    [
        (" \n", "nothing in"),
        ("> " * 200 + "a", "nested 8 deep"),
        ("| a |\n|-|\n| b | c |", "Line 3 has more cells"),
        ("a \U0010fffd", "No font on this machine has"),
    ],
)
def test_markdown_that_would_lose_something_is_refused(markdown, cause):
    with pytest.raises(ToolError, match=cause):
        DocumentCreate(path="a.pdf", markdown=markdown).work({})


def test_typst_reads_what_the_agent_may_and_nothing_else(rig):
    rig.put(
        {
            "forms/letter.typ": '#import "parts.typ": greet\n'
            "#let d = json(bytes(sys.inputs.data))\n"
            '#greet(d.name) #csv("/n.csv").at(0).at(0) #image("../logo.png")',
            "forms/parts.typ": "#let greet(name) = [Dear #name,]",
            "n.csv": "42\n",
            "logo.png": png(),
            ".env": "PIN=98765",
            "hr/pay.txt": "98765",
            "hr/face.png": png(),
            "leak.svg": '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9">'
            f'<image width="9" height="9" href="{rig.workspace}/hr/face.png"/></svg>',
        }
    )
    (rig.base / "outside.txt").write_text("98765")
    (rig.workspace / "out.txt").symlink_to(rig.base / "outside.txt")
    (rig.workspace / "plain.txt").symlink_to(".env")
    refused = [
        (typeset('#read(".env")'), "holds secrets"),
        (typeset('#read("plain.txt")'), "holds secrets"),
        (typeset('#read("hr/" + "pay.txt")'), "a rule closes it"),
        (typeset('#read("out.txt")'), "outside the workspace"),
        (typeset('#read("../outside.txt")'), "Typst says"),
        (typeset(f'#read("{rig.base}/outside.txt")'), "There is no file"),
        (typeset('#import "@local/mine:1.0.0"'), "packages are not available"),
        (typeset('#import ("@loc" + "al/mine:1.0.0")'), "packages are not available"),
        (typeset("a\n#nonsense"), "(source).typ:2"),
        (create("t.docx", "![](hr/face.png)"), "a rule closes it"),
        (create("t.pdf", "![](leak.svg)"), ""),
        (create("t.pptx", "![](n.csv)"), "cannot be read as a picture"),
        (create("t.pptx", "![](data:image/png;base64,AA)"), "a file in the workspace"),
    ]
    state = rig.run(
        typeset(path="a.pdf", template="forms/letter.typ", data={"name": "#panic()"}),
        read("a.pdf"),
        *(step for step, _ in refused),
        settings={"policy": {"deny": [{"read": "hr/**"}]}},
    )
    assert "Dear #panic(), 42" in outputs(state)[1]
    assert outcomes(state)[2:] == ["failed"] * len(refused), outputs(state)
    for (_, cause), said in zip(refused, outputs(state)[2:], strict=True):
        assert cause in said and "98765" not in said


OFFLINE = "bwrap --unshare-net --dev-bind / / --tmpfs /run".split()  # With a loopback of its own.
TO_A_MOCK = """
import os, socket, sys
from nava.tools.documents.typesetting import typeset

proxy = socket.create_server(("127.0.0.1", 0))
os.environ["https_proxy"] = f"http://127.0.0.1:{proxy.getsockname()[1]}"
if not os.fork():
    proxy.settimeout(60)
    os.write(1, proxy.accept()[0].recv(7))
    os._exit(0)
proxy.close()
typeset("a.typ", {"a.typ": sys.argv[1].encode()}, None)
"""


@sandboxed
@pytest.mark.long
def test_a_computed_package_name_goes_to_the_proxy_and_no_further(rig):
    """All of it runs with no network, so that nothing leaves even if the block fails."""
    source = '#import ("@pre" + "view/mine:1.0.0")'
    options = {"capture_output": True, "text": True, "cwd": rig.workspace}
    asked = subprocess.run([*OFFLINE, sys.executable, "-c", TO_A_MOCK, source], **options)
    assert asked.stdout == "CONNECT" and "packages are not available" in asked.stderr
    run = sys.executable, "-m", "nava", "run", "x", "--model", rig.script(typeset(source))
    assert subprocess.run([*OFFLINE, *run], **options).returncode == 0
    with rig.nava() as nava:
        assert "packages are not available" in outputs(nava.state("latest"))[0]


@pytest.mark.long
def test_typst_ends_with_the_budget(rig):
    endless = "#for a in range(99999) { for b in range(99999) { let c = a + b } }"
    state = rig.run(typeset(endless), settings={"budget": {"max_seconds": 2}})
    assert "Stopped" in outputs(state)[0] and not rig.exists("t.pdf")


def test_a_worker_has_bounded_memory_no_keys_and_only_its_own_proxy(monkeypatch):

    monkeypatch.setenv("SOME_KEY", "98765")
    monkeypatch.setenv("no_proxy", "*")
    workers = Processes()
    try:
        assert workers.run(partial(getenv, "SOME_KEY"), lambda: 1) is None
        proxies = workers.run(getproxies, lambda: 1)
        assert proxies["https"].startswith("http://127.0.0.1:") and "no" not in proxies
        with pytest.raises(ToolError, match="over 4 GB"):
            workers.run(partial(bytes, 5 << 30), lambda: 1)
        with pytest.raises(ToolError, match="crashed"):
            workers.run(abort, lambda: 1)
    finally:
        workers.close()


def test_reading_files_that_others_made(rig):
    word = docx.Document()
    word.add_paragraph("Point", "List Bullet")
    word.add_paragraph("Pay ")._p.extend(
        parse_xml(f"<w:{tag} {nsdecls('w')}><w:r>{inside}</w:r></w:{tag}>")
        for tag, inside in [
            ("del", "<w:delText>10</w:delText>"),
            ("ins", "<w:t>20</w:t>"),
            ("smartTag", "<w:rPr><w:vanish/></w:rPr><w:t>hidden</w:t>"),
        ]
    )
    word.sections[0].header.paragraphs[0].text = "Draft"
    word.add_comment(word.paragraphs[1].runs[0], "Too much?")
    word.save(rig.workspace / "a.docx")
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[6])
    slide.shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9).text = "Grouped"
    slide.notes_slide.notes_text_frame.text = "Smile"
    deck.save(rig.workspace / "a.pptx")
    with PdfDocument.new() as scan:
        scan.new_page(100, 100)
        scan.save(rig.workspace / "scan.pdf")
    with (
        zipfile.ZipFile(
            rig.workspace / "bomb.docx", "w", zipfile.ZIP_DEFLATED, compresslevel=1
        ) as bomb,
        bomb.open("word/document.xml", "w") as part,
    ):
        for _ in range(257):
            part.write(bytes(1 << 20))
    rig.put({"cut.pdf": "%PDF-1.7\n1 0 obj", "cut.docx": "PK\3\4", "old.doc": b"\xd0\xcf\x11\xe0"})
    expected = {
        "a.docx": "- Point\n\nPay 20\n\n[header: Draft]\n\n[comment 0: Too much?]",
        "a.pptx": "Grouped\n\n[Notes: Smile]",
        "scan.pdf": "It may be a scan",
        "bomb.docx": "Unpacked, bomb.docx is 257 MB, and the limit is 256 MB",
        "cut.pdf": "cut.pdf cannot be read",
        "cut.docx": "is damaged",
        "old.doc": "before 2007",
    }
    state = rig.run(
        *map(read, expected), lambda: rig.put({"a.docx": "edited"}), create("a.docx", "New")
    )
    for part, said in zip([*expected.values(), "has changed since"], outputs(state), strict=True):
        assert part in said
    assert rig.text("a.docx") == "edited"


def test_a_key_in_an_ordinary_file_is_not_typeset(rig):
    rig.put({"conf.py": f'TOKEN = "{shaped("key")}"\n'})
    state = rig.run(call("document_typeset", path="a.pdf", source='#raw(read("conf.py"))'))
    assert "conf.py holds a key" in outputs(state)[0] and not rig.exists("a.pdf")


def test_a_footnote_is_not_lost(rig):
    markdown = (
        "Tea[^1] and [cake][c][^2].\n\n[^1]: https://a.test/\n[^2]: Ibid.\n\n[c]: http://c.test"
    )
    made = call("document_create", path="a.docx", markdown=markdown)
    text = outputs(rig.run(made, call("document_read", path="a.docx")))[1]
    assert "Tea[1] and [cake](http://c.test)[2]." in text
    assert "[1]: https://a.test/\n[2]: Ibid." in text
