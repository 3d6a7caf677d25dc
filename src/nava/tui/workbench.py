"""The application: it starts the session, and turns what the user does into its work."""

import asyncio
import signal
import time
import traceback
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from importlib import import_module
from typing import Any

from textual import events
from textual.app import App
from textual.binding import Binding
from textual.worker import WorkerFailed

from nava.domain.conversation import MAX_MESSAGE_CHARS, TOO_LONG
from nava.domain.errors import NavaError, UsageError
from nava.domain.events import ApprovalRequested
from nava.domain.interrupt import Interrupted
from nava.tui import looks, pace
from nava.tui.commands import COMMANDS, obey
from nava.tui.completion import Offer, last_word, offers, takes_run
from nava.tui.frame import Frame
from nava.tui.prompt import Prompt
from nava.tui.session import FRAME_S, Session
from nava.tui.timeline import Ordered
from nava.wording.calls import answer_in
from nava.wording.slash import is_command
from nava.wording.text import Line, one_line, person

MOST_RUNS = 500
MOST_FILES = 30_000
FRESH_S = 5
SLOW_IMPORTS = ("nava.app.facade", "nava.tui.markdown")


class Workbench(App[None]):
    TITLE = "nava"
    CSS_PATH = "workbench.tcss"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS = [Binding("ctrl+c", "quit")]

    def __init__(
        self, run: str | None, options: dict[str, Any], *, owns_process: bool = False
    ) -> None:
        # The filter that NO_COLOR gets is chosen here, and only this one leaves no grey.
        super().__init__(ansi_color=True)
        self.ansi_color = None
        self.ansi_theme_dark, self.ansi_theme_light = looks.DARK, looks.LIGHT
        for theme in looks.THEMES.values():
            self.register_theme(theme)
        self.theme = looks.first_theme()
        self.session = Session(options)
        self.frame = Frame(self.session, self._complete, lambda: self._start(self._list_runs))
        self.started = asyncio.Event()
        self._first_run, self._owns_process = run, owns_process
        self._files: list[str] = []
        self._fresh_until: dict[object, float] = {}
        self._withheld = False  # Esc came before the workbench was ready.
        self._fault = ""
        self._pace = pace.Pace()

    def get_default_screen(self) -> Frame:
        return self.frame

    def on_mount(self) -> None:
        self.call_after_refresh(self.run_worker, self._live)
        if not self._owns_process:
            return
        pace.favour_keys()
        self.set_interval(pace.TIDY_S, self._pace.tidy)
        for name in ("SIGTERM", "SIGHUP", "SIGINT"):
            with suppress(AttributeError, NotImplementedError):
                loop = asyncio.get_running_loop()
                loop.add_signal_handler(getattr(signal, name), self.call_later, self.action_quit)

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.InputEvent):
            self._pace.touched()
        await super().on_event(event)

    async def _live(self) -> None:
        for name in SLOW_IMPORTS:
            await asyncio.to_thread(import_module, name)
        try:
            if self._first_run:
                await self.open(self._first_run)
        except (NavaError, OSError) as error:
            self._fault = f"Error: {error}"
            self.exit(return_code=2 if isinstance(error, UsageError) else 1)
            return
        self.run_worker(self._attempt(self._settle_in))
        asked = None
        while True:
            await self.session.catch_up()
            self.frame.update()
            question = self.session.story.request
            if question and question != asked:
                self.bell()
            asked = question
            await asyncio.sleep(FRAME_S)

    async def _settle_in(self) -> None:
        session = self.session
        try:
            if session.run:  # It has its own settings, and its messages are the history.
                return
            await session.read_settings()
            if not session.model:
                await obey(self, "/model")
        finally:
            self.started.set()
        await self._list_runs()
        here = session.home_folder.as_posix()
        past = [run.objective for run in self.frame.runs.main.runs if run.workspace == here]
        self.frame.prompt.earlier[:0] = reversed(dict.fromkeys(past))

    # Doing things

    def _start(self, work: Callable[[], Awaitable[object]]) -> None:
        async def when_ready() -> None:
            await self.started.wait()
            await self._attempt(work)

        self.run_worker(when_ready())

    async def _attempt(self, work: Callable[[], Awaitable[object]]) -> None:
        try:
            await work()
        except (NavaError, OSError) as error:
            self.report([Line(str(error), "red")])
        except Interrupted:
            self.report([Line("Interrupted.", "yellow")])

    def report(self, lines: Iterable[Line], *, from_the_top: bool = False) -> None:
        self.session.tell(lines := list(lines))
        self.frame.chat.main.top = None
        if from_the_top:
            self.frame.chat.main.to_last_entry()
        elif self.frame.shown != "chat" or self.frame.chat.main.under_a_question():
            self.frame.flash(lines)

    def action_view(self, name: str) -> None:
        self.frame.view(name)

    async def open(self, run: str | None) -> None:
        await self.session.open(run)
        self._files, self._fresh_until = [], {}
        if state := self.session.story.state:
            prompt = self.frame.prompt
            prompt.earlier += (each for each in state.objectives if each not in prompt.earlier)
        self.frame.view("chat")
        if not run:
            await self.session.read_settings()

    async def drive(self, words: str | None, *, plan: bool = False) -> None:
        self.session.require_idle()
        try:
            await self.session.drive(words, plan=plan)
        finally:
            if not self.app_focus:
                self.bell()
            self.frame.prompt.give_back(self.session.take_unread())

    def on_ordered(self, message: Ordered) -> None:
        self._start(lambda: obey(self, message.line))

    def on_prompt_sent(self, message: Prompt.Sent) -> None:
        self.frame.chat.main.top, self._withheld = None, False
        self._start(lambda: self._take(message.words, message.question))

    async def _take(self, words: str, meant: ApprovalRequested | None) -> None:
        request, by = self.session.story.request, f"{person()} at the workbench"
        if self._withheld:
            self.frame.prompt.give_back([words])
        elif is_command(words, COMMANDS):
            await obey(self, words)
        elif not ((about := meant or request) and (answer := answer_in(words, about, by))):
            await self._send(words)
        elif meant != request:
            late = "was typed before this question came" if request else "is no longer needed"
            self.report([Line(f"That answer {late}, so it does not count.", "yellow")])
        else:
            paused = self.session.story.status == "waiting"
            await self.session.answer(about.id, answer)
            if paused and not (self.session.story.question or self.session.job):
                await self.drive(None)

    async def _send(self, words: str) -> None:
        """What cannot be sent goes back to the prompt."""
        session = self.session
        if len(words) > MAX_MESSAGE_CHARS:
            self.frame.prompt.give_back([words])
            raise UsageError(TOO_LONG)
        if session.say(words):
            return
        if not (session.job or session.elsewhere) and (session.run or session.model):
            await self.drive(words)
            return
        self.frame.prompt.give_back([words])
        session.require_idle()
        if session.elsewhere:
            raise NavaError("Another process is driving this run. Send that once it is idle.")
        await session.read_settings()  # They may have been mended since the start.
        if session.model:
            self.report([Line(f"The model is {session.model}. Enter sends your message.", "dim")])
        else:
            await obey(self, "/model")

    # Completing

    def _complete(self, typed: str) -> list[Offer]:
        if last_word(typed)[:1] == "@":
            self._refresh(self._list_files)
        elif takes_run(typed, COMMANDS):
            self._refresh(self._list_runs)
        runs = (Offer(run.run_id, one_line(run.objective)) for run in self.frame.runs.main.runs)
        return offers(typed, COMMANDS, self._files, runs)

    def _refresh(self, listing: Callable[[], Awaitable[None]]) -> None:
        async def refresh() -> None:
            await listing()
            self._fresh_until[listing] = time.monotonic() + FRESH_S
            self.frame.prompt.suggest()

        if time.monotonic() > self._fresh_until.get(listing, 0):
            self._fresh_until[listing] = time.monotonic() + FRESH_S
            self._start(refresh)

    async def _list_files(self) -> None:
        folder = self.session.folder
        self._files = await self.session.ask(lambda nava: nava.files(MOST_FILES), workspace=folder)

    async def _list_runs(self) -> None:
        listing = self.frame.runs.main
        listing.runs = await self.session.ask(lambda nava: nava.runs(MOST_RUNS))
        listing.choose(listing.cursor)

    # Stopping

    def action_escape(self) -> None:
        if self.frame.prompt.offers.found:
            self.frame.prompt.offers.offer([])
        elif self.frame.shown != "chat":
            self.frame.view("chat")
        elif self.session.elsewhere:
            self.report([Line("Another process is driving this run. /kill stops all.", "dim")])
        else:
            self._withheld = not self.started.is_set()
            self.session.interrupt()

    async def action_cancel(self) -> None:
        prompt = self.frame.prompt
        if selected := self.screen.get_selected_text() or prompt.selected_text:
            self.copy_to_clipboard(selected)
            self.screen.clear_selection()
            prompt.move_cursor(prompt.cursor_location)
        elif self.session.job:
            self.session.interrupt()
        elif prompt.text:
            prompt.put_away()
        else:
            await self.action_quit()

    async def action_quit(self) -> None:
        await self.session.close()
        self.exit()

    def _fatal_error(self) -> None:
        """Textual's own report prints every local variable, and one of them may be a key."""
        error = self._exception
        cause = error.error if isinstance(error, WorkerFailed) else error
        self._fault = "".join(traceback.format_exception(cause))
        self.panic()

    def on_unmount(self) -> None:
        self.session.interrupt()  # After a fault too, no run goes on unseen.

    def parting(self) -> list[Line]:
        lines = [Line(self._fault)] if self._fault else []
        if unsent := "\n".join([*self.session.unread, self.frame.prompt.text]).strip():
            lines.append(Line(f"Not sent: {unsent}"))
        if run := self.session.run:
            lines.append(Line(f"To come back: nava chat --continue {run}", "dim"))
        return lines
