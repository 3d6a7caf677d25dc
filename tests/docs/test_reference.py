"""What the manual names exists, and what exists is in the manual."""

import fnmatch
import inspect
import re
from functools import cache

import click
import pytest

from nava import Nava
from nava import __all__ as PUBLIC
from nava.cli.commands import nava
from nava.domain.built_in_roles import BUILT_IN as ROLES
from nava.domain.extras import EXTRAS
from nava.tools import BUILT_IN
from nava.tui.commands import COMMANDS
from tests.docs.manual import PAGES, ROOT, anchors, blocks, inline, rows, spans

CODE = [each for page in PAGES for each in (*spans(page), *blocks(page, "sh"))]
WORDS = set(re.findall(r"[\w/*-]+", " ".join(CODE)))


@cache
def below(command):
    ctx = click.Context(command)
    names = command.list_commands(ctx) if isinstance(command, click.Group) else ()
    return {name: command.get_command(ctx, name) for name in names}


def options(command):
    return {"--help", *(name for each in command.params for name in each.opts if name[0] == "-")}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    links = [each.attrs["href"] for each in inline(page, "link_open")]
    for link in (*links, *(each.attrs["src"] for each in inline(page, "image"))):
        path, _, anchor = link.partition("#")
        if "://" not in link:
            target = ((ROOT / page).parent / path).resolve() if path else ROOT / page
            assert target.exists(), link
            assert not anchor or anchor in anchors(str(target.relative_to(ROOT))), link


def test_the_readme_leads_to_every_page():
    linked = {each.attrs["href"] for each in inline("README.md", "link_open")}
    assert set(PAGES[1:]) - linked == set()


@pytest.mark.parametrize("page", PAGES)
def test_the_commands_and_files_that_a_page_names_exist(page):
    for code in (*spans(page), *blocks(page, "sh")):
        for line in re.findall(r"(?m)(?:^|\$\(|\| |-- )nava ([^#)\n]*?)(?= \| |[#)]|$)", code):
            command, words = nava, re.sub(r"[][]", "", line).split()
            while words and below(command) and words[0].islower() and words[0][0] != "-":
                assert words[0] in below(command) or command.name == "hook", line
                command = below(command).get(words.pop(0), command)
            known = options(command) | options(below(nava)["chat"] if command is nava else command)
            assert {word for word in words if word.startswith("--")} <= known, line
    for path in spans(page):
        if re.fullmatch(r"\w+/[\w/]+\.py", path):
            assert (ROOT / path).exists() or (ROOT / "src/nava" / path).exists(), path


def test_every_command_option_and_name_is_in_the_manual():
    names, left = {*PUBLIC, *ROLES, *EXTRAS, *(f"/{name}" for name in COMMANDS)}, [nava]
    while left:
        command = left.pop()
        shown = {name: each for name, each in below(command).items() if not each.hidden}
        names |= {*shown, *options(command)}
        left += shown.values()
    source = "".join(path.read_text() for path in ROOT.glob("src/**/*.py"))
    names |= set(re.findall(r"environ(?:\.get\(|\[)\"(NAVA_\w+)", source))
    assert names - WORDS == set()


def test_the_tables_of_tools_have_their_real_arguments():
    tools = {tool.name: tool.spec().parameters for tool in BUILT_IN}
    assert tools.keys() - WORDS == set()
    for page in PAGES:
        for names, arguments, *_ in rows(page, "Tool", "Arguments"):
            real = [tools[each] for name in names for each in fnmatch.filter(tools, name)]
            assert real, names
            text, said = str(real), {each.rstrip("?") for each in arguments}
            assert {each for each in said if f"'{each}'" not in text} == set(), names
            for each in real:
                assert not set(each.get("required", ())) - said, names


def test_the_methods_have_their_real_parameters():
    for calls, _ in rows("docs/python.md", "Method", "Gives"):
        for each in calls:
            name, *said = re.findall(r"\w+", each.removeprefix("await "))
            assert set(said) <= inspect.signature(getattr(Nava, name)).parameters.keys(), each
