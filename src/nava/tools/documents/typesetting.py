"""Typst, whose root is a folder that holds only what it has been given."""

import json
import re
import tempfile
from collections.abc import Mapping
from dataclasses import is_dataclass
from functools import cache
from pathlib import Path
from typing import Any

import typst

from nava.domain.errors import ToolError
from nava.tools.documents.blocks import Document, Table
from nava.tools.documents.pictures import Bitmap
from nava.tools.heavy import check_size

MAX_FILE_MB = 64
NO_PACKAGES = "Typst packages are not available, since nothing is downloaded. Write it without."


Wanted = str  # The path of a file that the source reads, and has not been given.


@cache
def _fonts() -> typst.Fonts:
    return typst.Fonts()


def _compile(main: str, files: Mapping[str, bytes], **options: Any) -> tuple[bytes, str] | Wanted:
    for name, data in files.items():
        if name.endswith(".typ") and re.search(rb'(?m)^[^/`\n]*(?:import|include)\s*"@', data):
            raise ToolError(NO_PACKAGES)
    with tempfile.TemporaryDirectory() as folder:
        root, nothing = Path(folder).resolve() / "root", Path(folder) / "packages"
        for name, data in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(data)
        compiler = typst.Compiler(
            root / main, root, _fonts(), package_path=nothing, package_cache_path=nothing
        )
        try:
            made, warned = compiler.compile_with_warnings(**options)
        except typst.TypstError as error:
            lacked = rf"file not found \(searched at {re.escape(str(root))}/(.+?)\)(?:,|$)"
            if found := re.search(lacked, error.message):
                return found[1]
            if re.match("failed to download package|package not found", error.message):
                raise ToolError(NO_PACKAGES) from None
            said = re.sub(r"(?<!\S)\S*/root/", "", error.diagnostic or error.message)
            raise ToolError(f"Typst says:\n{said[:3000]}") from None
    assert isinstance(made, bytes)
    return made, "".join(f"\n[Typst warns: {each.message}]" for each in warned[:5])


def typeset(
    main: str, given: Mapping[str, bytes | Path], data: object
) -> tuple[bytes, str] | Wanted:
    files = {}
    for name, each in given.items():
        if isinstance(each, Path):
            check_size(name, each.stat().st_size, MAX_FILE_MB)
        files[name] = each.read_bytes() if isinstance(each, Path) else each
    return _compile(main, files, format="pdf", sys_inputs={"data": json.dumps(data)})


def svg_as_png(svg: bytes, name: str) -> bytes:
    page = (
        b"#set page(width: auto, height: auto, margin: 0pt, fill: none)\n"
        b'#image("picture.svg", width: 8in)'
    )
    made = _compile("main.typ", {"main.typ": page, "picture.svg": svg}, format="png", ppi=220)
    if isinstance(made, Wanted):
        raise ToolError(f"{name} refers to another file, {made}.")
    return made[0]


def pdf(document: Document, pictures: Mapping[str, Bitmap], paper: str) -> bytes:
    """The text reaches Typst as JSON, so none of it can be taken for markup."""
    files = {f"picture{at}": each.data for at, each in enumerate(pictures.values())}
    sizes = {name: [f"picture{at}", *each[1:]] for at, (name, each) in enumerate(pictures.items())}
    have = set(_fonts().families())
    sans = ("Inter", "Noto Sans", "Helvetica Neue", "Liberation Sans", "Carlito")
    font = next((name for name in sans if name in have), "Libertinus Serif")
    whole = {"blocks": document.blocks, "title": document.title, "pictures": sizes}
    files["document.json"] = json.dumps(
        whole | {"paper": paper, "font": font}, default=_plain
    ).encode()
    files["main.typ"] = Path(__file__).with_name("markdown.typ").read_bytes()
    try:
        # For PDF/A, Typst fails on a letter that no font has, where it would draw a box.
        made = _compile("main.typ", files, format="pdf", pdf_standards="a-2b")
    except ToolError as error:
        if lacked := re.findall(r'the text `?"(.+?)"`? could not be displayed', str(error)):
            raise ToolError(
                f"No font on this machine has {' '.join(dict.fromkeys(lacked))}. Leave that out, "
                "make a .docx, or have the user install a font for it, such as one of Noto."
            ) from None
        raise
    assert not isinstance(made, Wanted)
    return made[0]


def _plain(value: object) -> dict[str, object]:
    assert is_dataclass(value)
    more = {"shares": value.shares()} if isinstance(value, Table) else {}
    return {"kind": type(value).__name__, **vars(value), **more}
