"""What can be done to an element. Each makes sure that it can be done before it begins."""

import mimetypes
from collections.abc import Awaitable, Sequence

from playwright.async_api import ElementHandle, Error
from playwright.async_api import TimeoutError as TimedOut

from nava.adapters.browser.profile import Profile, plainly
from nava.adapters.browser.tree import host_of
from nava.domain.browser import Direction, File, Target, View
from nava.domain.errors import ToolError

READY_S = 3


async def scroll(profile: Profile, direction: Direction, number: int | None) -> View:
    if not await profile.tree.scroll(profile.page, direction, number):
        profile.note("It can go no further that way.")
    return await profile.view()


async def click(profile: Profile, target: Target, *, confirm: bool) -> View:
    await _click(profile, await _element(profile, target), target, confirm=confirm)
    view = await profile.view()
    asks = ["The page asks for a file. Use browser_upload."] if profile.chooser else []
    return view._replace(notes=[*view.notes, *asks])


async def type_in(profile: Profile, target: Target, text: str, *, submit: bool) -> View:
    element = await _element(profile, target)
    if not await element.evaluate("e => e.matches(':read-write, [type=range], [type=color]')"):
        raise ToolError(f"Element {target.element} takes no text.")
    await _begun(profile, element.fill(text), "Malformed value", "Cannot type")
    if submit:
        await element.press("Enter", no_wait_after=True)
    return await profile.view()


async def press(profile: Profile, target: Target, key: str) -> View:
    element = await _element(profile, target)
    await _begun(profile, element.press(key, no_wait_after=True), "Unknown key")
    return await profile.view()


async def select(profile: Profile, target: Target, options: Sequence[str]) -> View:
    element = await _element(profile, target)
    offered = await element.evaluate(
        "e => e.localName !== 'select' ? null : [...e.options].map("
        "o => o.hidden || o.matches(':disabled') ? '' : o.label.replace(/\\s+/g, ' ').trim())"
    )
    if offered is None:
        raise ToolError(f"Element {target.element} is no select. Click it, and then an option.")
    if lacking := [each for each in options if not each or each not in offered]:
        some = " | ".join(filter(None, offered))[:2000]
        raise ToolError(f"There is no option {lacking[0]!r}. The options are: {some}")
    if len(options) > 1 and await element.get_attribute("multiple") is None:
        raise ToolError(f"Element {target.element} takes one option.")
    profile.acted = True
    await element.select_option(index=[offered.index(each) for each in options])
    return await profile.view()


async def upload(profile: Profile, target: Target, file: File) -> View:
    field = await _element(profile, target)
    if not await field.evaluate("e => e.matches('input[type=file]')"):
        await _click(profile, field, target, confirm=False)
        await profile.view()
        if not profile.chooser:
            raise ToolError(f"Element {target.element} was clicked, and asked for no file.")
        field = await _on_its_host(profile.chooser.element, target)
    kind = mimetypes.guess_type(file.name)[0] or "application/octet-stream"
    profile.acted = True
    await field.set_input_files({"name": file.name, "mimeType": kind, "buffer": file.data})
    return await profile.view()


async def _element(profile: Profile, target: Target) -> ElementHandle:
    element = await _on_its_host(await profile.tree.element(profile.page, target.element), target)
    if await element.evaluate("e => e.matches(':disabled')"):
        raise ToolError(f"Element {target.element} is disabled.")
    return element


async def _on_its_host(element: ElementHandle, target: Target) -> ElementHandle:
    if (host := host_of(await element.owner_frame())) != target.host:
        raise ToolError(f"Element {target.element} is on {host or 'no host'}, not {target.host}.")
    return element


async def _click(
    profile: Profile, element: ElementHandle, target: Target, *, confirm: bool
) -> None:
    try:
        await element.click(trial=True, timeout=READY_S * 1000)
    except TimedOut:
        raise ToolError(
            f"Element {target.element} cannot be clicked: something covers it, or it is hidden or "
            "keeps moving. Read the page again."
        ) from None
    profile.acted, profile.confirm = True, confirm
    await element.click(no_wait_after=True)


async def _begun(profile: Profile, action: Awaitable[None], *refusals: str) -> None:
    """`refusals` are in the errors that Playwright gives for what it cannot do at all."""
    profile.acted = True
    try:
        await action
    except Error as error:
        if any(words in error.message for words in refusals):
            raise ToolError(f"{plainly(error)}.") from None
        raise
