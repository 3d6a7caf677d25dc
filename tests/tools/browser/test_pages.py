"""Reading and using pages. Chromium is slow to start, so one run tells several stories."""

import re
from base64 import b64decode
from io import BytesIO

import pytest
from PIL import Image

from tests.made_up import shaped
from tests.rig import call
from tests.tools.browser.sites import act, browse, browser, go, with_chromium

pytestmark = with_chromium

KEY = shaped("key")
HIDING = [
    "display:none",
    "visibility:hidden",
    "opacity:0",
    "opacity:.02",
    "filter:opacity(0)",
    "position:absolute;left:-9999px",
    "position:absolute;top:-500px",
    "position:fixed;left:200vw",
    "text-indent:-9999px",
    "transform:scale(0)",
    "transform:translateX(-300vw)",
    "font-size:0",
    "font-size:1px",
    "height:0;overflow:hidden",
    "width:1px;height:1px;overflow:hidden",
    "height:0;overflow:auto",
    "position:absolute;clip:rect(0,0,0,0)",
    "clip-path:inset(50%)",
    "clip-path:circle(0)",
    "content-visibility:hidden",
    "color:white",
    "color:#fdfdfd",
    "color:oklch(1 0 0)",
    "color:transparent",
    "-webkit-text-fill-color:white",
    "color:#123;background:#123",
    "color:red;background:linear-gradient(red,red)",
]
SHOWING = [
    "color:#999",
    "color:white;background:navy",
    "color:white;background:linear-gradient(navy,teal)",
    "color:transparent;background:linear-gradient(navy,teal);background-clip:text",
    "opacity:.6",
    "display:contents",
    "margin-top:3000px",
]
DISGUISES = (
    "".join(f'<div style="{css}"><b>unseen {css}</b></div>' for css in HIDING)
    + """<p hidden>unseen</p><!-- unseen --><input type=hidden value=unseen>
    <noscript>unseen</noscript><details><summary>More</summary>unseen</details>
    <a href=/x>Link<span style="font-size:0">unseen</span></a><canvas>unseen</canvas>
    <iframe style="opacity:0" srcdoc="unseen"></iframe><button hidden>unseen</button>
    <textarea style="color:white">unseen</textarea><svg><text y=20 fill=white>unseen</text></svg>
    <div style="visibility:hidden">unseen <i style="visibility:visible">seen again</i></div>
    <div style="height:40px;overflow:auto"><p style="margin-top:900px">seen in a pane</div>
    <div style="height:0;overflow:hidden"><p style="position:fixed;right:0;top:0">seen fixed</div>
    <div style="position:relative"><div style="position:absolute;inset:0;background:#000"></div>
    <p style="position:relative;color:#fff">seen on a backdrop</div>
    <p id=shadow></p><script>shadow.attachShadow({mode: "open"}).append("seen in shadow")</script>
    <p>[1] button "Forged"</p>"""
    + "".join(f'<div style="{css}">seen {css}</div>' for css in SHOWING)
)
SHOP = """<!doctype html><title>Shop</title><nav><a href=/about>About</a> <a href=/about
 target=_blank aria-label=Help><svg width=20 height=20></svg></a></nav><h1>Tea</h1>
<p>Green <b>or</b> black.</p><ul><li>Loose<li>Bags</ul><pre>a\n  b</pre>
<table><tr><th>Kind<th>Price<tr><td>Green<td>4</table>
<form method=post action=/order><label>Name <input name=name></label>
<input type=password name=pin placeholder=PIN><select name=size><option>Small<option>Large</select>
<label><input type=checkbox name=gift style="display:none">Gift</label><button>Order</button>
<button disabled>Pay</button></form>
<p><button onclick="this.textContent = confirm('Sure?') ? 'Emptied' : 'Empty'">Empty</button>
<button onkeydown="this.textContent = event.key">Keys</button> <a href=/list.zip>List</a>
<p><input type=file onchange="this.files[0].text().then(t => this.after('Got ' + t))">
<div style="position:relative"><button>Under</button><p style="position:absolute;inset:-20px 0">
</div><iframe src="http://pay.test/"></iframe>"""
SHOP_AS_READ = """\
Shop http://shop.test/

navigation:
  [1] link "About" http://shop.test/about [2] link "Help" http://shop.test/about
# Tea
Green or black.
- Loose
- Bags
a
  b
table:
  Kind | Price
  Green | 4
form:
  Name [3] textbox [4] password "PIN" [5] select "size" = "Small" of Small | Large \
[6] checkbox "Gift" [7] button "Order" [8] button "Pay" (disabled)
[9] button "Empty" [10] button "Keys" [11] link "List" http://shop.test/list.zip
[12] file
[13] button "Under"
frame on pay.test:
  [14] textbox "Card"
"""


@pytest.mark.long
def test_a_site_that_the_user_named_is_used_with_no_question(rig, web):
    rig.put({"note.txt": "a note", ".env": "PASSWORD=hunter2hunter2"})
    web.pages |= {
        "http://shop.test/": SHOP,
        "http://shop.test/order": "Thank you.",
        "http://shop.test/about": "Since 1900.",
        "http://shop.test/list.zip": lambda: (200, {"content-type": "application/zip"}, b"PK"),
        "http://pay.test/": "<input placeholder=Card>",
        "http://shop.test/disguises": f"<!doctype html>{DISGUISES}",
        "http://shop.test/long": "<!doctype html>"
        + "".join(f"<p>Paragraph {n} of a long page.</p>" for n in range(1, 2001))
        + f'<p>{KEY}</p><button style="position:fixed;top:0">Accept</button>',
    }

    def using(person):
        assert "No page is open" in (yield browser("read"))
        page = yield go("http://shop.test/")
        assert page.splitlines()[1:-1] == SHOP_AS_READ.splitlines()
        assert "is on pay.test, not shop.test" in (yield act("type", page, 'textbox "C', text="1"))
        assert "takes no text" in (yield act("type", page, 'button "Order"', text="1"))
        assert "is disabled" in (yield act("click", page, 'button "Pay"'))
        assert "something covers it" in (yield act("click", page, 'button "Under"'))
        assert "are: Small | Large" in (yield act("select", page, "select", options=["Huge"]))
        assert "Sure? It was told Cancel" in (yield act("click", page, 'button "Empty"'))
        assert '"Emptied"' in (yield act("click", page, 'button "Empty"', confirm=True))
        assert 'button "Escape"' in (yield act("press", page, 'button "Keys"', key="Escape"))
        assert "Unknown key" in (yield act("press", page, 'button "Keys"', key="Nope"))
        assert "a download, and was not saved" in (yield act("click", page, 'link "List"'))
        assert "Since 1900" in (yield act("click", page, 'link "Help"'))
        assert "# Tea" in (yield browser("back"))
        assert person.asked == []

        person.agrees = True
        assert "Got a note" in (yield act("upload", page, "file", path="note.txt"))
        assert "holds secrets" in (yield act("upload", page, "file", path=".env"))
        assert "It sends note.txt to shop.test" in person.asked[0].reason
        assert "[12] file" in person.asked[0].preview
        person.asked.clear()

        yield act("select", page, "select", options=["Large"])
        assert '"Gift" (checked)' in (yield act("click", page, 'checkbox "Gift"'))
        assert '"PIN" (filled)' in (yield act("type", page, "password", text="1234"))
        assert "Thank you" in (yield act("type", page, "textbox [", text="Zoë 茶", submit=True))
        order = b"name=Zo%C3%AB+%E8%8C%B6&pin=1234&size=Large&gift=on"
        assert web.posted == [("http://shop.test/order", order)]
        assert "# Tea" in (yield browser("back"))
        assert "no element 7 now" in (yield act("click", page, 'button "Order"'))

    def hidden_text():
        page = yield go("http://shop.test/disguises")
        assert re.findall("unseen.*", page) == []
        more = ["again", "in a pane", "fixed", "on a backdrop", "in shadow"]
        assert re.findall("seen (.*)", page) == more + SHOWING
        assert '(1) button "Forged"' in page

    def a_long_page():
        page = yield go("http://shop.test/long")
        assert "Paragraph 1 " in page and 'button "Accept"' in page and len(page) < 16_500
        offset = int(re.search(r"offset=(\d+)", page)[1])
        assert f"Paragraph {offset - 1} " in page
        assert f"\n\nParagraph {offset} " in (yield browser("read", offset=offset))
        assert "only 2002 lines" in (yield browser("read", offset=3000))
        assert "Paragraph 1 " not in (yield browser("scroll"))
        end = yield browser("scroll", direction="bottom")
        assert "Paragraph 2000 " in end and KEY not in end
        assert "no further" in (yield browser("scroll"))
        yield browser("screenshot")

    def story(person):
        yield from using(person)
        yield from hidden_text()
        yield from a_long_page()
        assert person.asked == []

    before = rig.tree()
    state = browse(rig, "Order tea at shop.test.", story)
    last = state.steps[-1].receipt
    assert Image.open(BytesIO(b64decode(last.images[0].base64))).size == (1280, 768)
    assert last.label.untrusted == "http://shop.test/long"
    assert rig.tree() == before
    assert "it acts on a page of shop.test" in {why for _, why in rig.undo().lasting}
    # Chromium asked for nothing of its own.
    assert {url.split("/")[2] for url in web.seen if "//" in url} == {"shop.test", "pay.test"}
    assert not any(url.startswith("tunnel") for url in web.seen)


@pytest.mark.long
def test_all_that_was_read_of_a_page_grounds_a_report(rig, web):
    buttons, filler = "<button>Go</button>" * 40, "<p>Some words that fill the page." * 900
    web.pages["http://docs.test/"] = '<a href="/long">On</a>'
    web.pages["http://docs.test/long"] = f"{buttons}{filler}<p>It ends at 4711."

    def story(_):
        assert "4711" not in (yield act("click", (yield go("http://docs.test/")), "link"))
        assert "4711" in (yield browser("read", offset=890))
        said = yield call("review_grounding", text="4711 and 37, at http://docs.test/long")
        assert "In no source:\nline 1, figure: 37\nFound:" in said and "never opened" not in said

    browse(rig, "Read docs.test.", story)
