"""A program that reads HTML and writes Markdown: markdown.py LIBRARY_FOLDER URL CHARSET."""

import re
import sys
from contextlib import suppress
from urllib.parse import urljoin

MAX_MEMORY_BYTES = 1024**3
MAX_CPU_S = 10
MAX_CHARS = 10_000_000

_UNSEEN = """script, style, template, noscript, svg, iframe, object, datalist, dialog:not([open]),
    [hidden]:not([hidden=until-found]), [aria-hidden=true i]"""
_HIDING = re.compile(
    r"(?:^|;)(?:display:none|visibility:(?:hidden|collapse)|(?:opacity|font-size):0(?:\.0+)?[a-z%]*)"
    r"(?:!important)?(?:;|$)"
)


def convert(html: bytes, url: str, charset: str) -> str:
    from turbohtml import Markdown, parse

    try:
        page = parse(html, encoding=charset or None, positions=False)
    except LookupError:  # A browser, too, passes over a label that it does not know.
        page = parse(html, positions=False)
    page.remove(_UNSEEN)
    for element in page.select("[style]"):
        if _HIDING.search("".join((element.attr("style") or "").lower().split())):
            element.extract()
    page.remove('img[src^="data:" i]')
    with suppress(ValueError):
        url = page.base_url(url)
    # One by one, since the library gives up on all of them at the first malformed address.
    for name in ("href", "src"):
        for element in page.select(f"[{name}]"):
            with suppress(ValueError):
                address = urljoin(url, (element.attr(name) or "").strip())
                element.attrs[name] = address.replace(" ", "%20")
    # A model reads this and nothing renders it, so `snake_case` is better left as it is.
    escaping = Markdown.Escaping(mode="none", asterisks=False, underscores=False)
    return page.to_markdown(Markdown(escaping=escaping))


def main() -> None:
    folder, url, charset = sys.argv[1:]
    sys.path.append(folder)
    if sys.platform != "win32":
        import resource

        for kind, most in (resource.RLIMIT_CPU, MAX_CPU_S), (resource.RLIMIT_AS, MAX_MEMORY_BYTES):
            with suppress(ValueError, OSError):  # It is lower already, or macOS has no such limit.
                resource.setrlimit(kind, (most, most))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    text = convert(sys.stdin.buffer.read(), url, charset)
    if len(text) > MAX_CHARS:
        sys.exit(1)
    sys.stdout.buffer.write(text.encode(errors="replace"))


if __name__ == "__main__":
    main()
