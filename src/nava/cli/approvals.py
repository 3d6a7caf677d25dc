"""Questions for a person: the prompt, approvals, approve, deny and kill."""

import os
import select
import sys
from contextlib import suppress

import click

from nava.app import Nava
from nava.cli.progress import Progress
from nava.cli.terminal import interactive, json_option, print_json, say, tell, warn
from nava.domain.ports import Answer, Approver, Question
from nava.wording.calls import answer_in, arguments_of, asked, heading_of, question_lines
from nava.wording.text import person

POLL_S = 0.1


def approver(on_ask: str | None) -> Approver:
    if on_ask == "deny":
        return lambda _: Answer(approved=False, by="--on-ask deny")
    return ask_at_terminal if on_ask is None and interactive() else lambda _: None


def ask_at_terminal(question: Question) -> Answer | None:
    request = question.request
    print_question(question, err=True)
    choices = f"[y]es, [a]lways for {request.always}, [N]o" if request.always else "[y/N]"
    with suppress(ImportError):
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)  # What was typed earlier is no answer to this.
    while True:
        warn(f"{asked(request)} {choices}: ", nl=False)
        while os.name == "posix" and not select.select([sys.stdin], [], [], POLL_S)[0]:
            if question.withdrawn():
                warn("It was answered from another terminal.")
                return None
        if not (line := sys.stdin.readline()):
            return None
        if answer := answer_in(line.strip() or "no", request, f"{person()} at the terminal"):
            return answer


def print_question(question: Question, *, err: bool = False) -> None:
    request = question.request
    say(f"\n{heading_of(question)} (id {request.id})", fg="yellow", bold=True, err=err)
    tell(question_lines(question.call, request), err=err)


@click.command()
@json_option
def approvals(as_json: bool) -> None:
    """List the calls that are waiting for a person."""
    with Nava() as nava:
        questions = nava.approvals()
    if as_json:
        print_json([_question_json(question) for question in questions])
        return
    for question in questions:
        print_question(question)
        if always := question.request.always:
            say(f"--always would cover, in its workspace: {always}", dim=True)
    warn("\nAnswer with: nava approve ID, or nava deny ID" if questions else "Nothing is waiting.")


def _question_json(question: Question) -> dict[str, object]:
    request = question.request
    return request.model_dump(exclude={"always"}) | {
        "run_id": question.run,
        "agent": question.agent,
        "tool": question.call.tool,
        "arguments": arguments_of(question.call),
        "always": request.always and str(request.always),
    }


@click.command()
@click.argument("question", metavar="ID")
@click.option("--always", is_flag=True, help="Also approve calls like it in that workspace.")
@json_option
def approve(question: str, always: bool, as_json: bool) -> None:
    """Let a waiting call run, once and with exactly its arguments."""
    _answer(question, approved=True, always=always, as_json=as_json)


@click.command()
@click.argument("question", metavar="ID")
@json_option
def deny(question: str, as_json: bool) -> None:
    """Refuse a waiting call. The model is told, and the run can go on."""
    _answer(question, approved=False, always=False, as_json=as_json)


def _answer(question: str, *, approved: bool, always: bool, as_json: bool) -> None:
    with Nava(observer=Progress()) as nava:
        found = nava.answer(question, approved=approved, by=person(), always=always)
        state = nava.state(found.run)
    if as_json:
        print_json(_question_json(found) | {"approved": approved})
        return
    say(f"{'Approved' if approved else 'Refused'} step {found.request.step} of run {found.run}.")
    if always:
        say(f"From now on, in its workspace: {found.request.always}")
    if state.status != "running" and not state.started.on_copy:
        say(f"To go on: nava resume {found.run}", dim=True)


@click.command()
@click.option("--clear", is_flag=True, help="Turn it off again.")
@json_option
def kill(clear: bool, as_json: bool) -> None:
    """Stop every run now, and let none start until this is cleared."""
    with Nava(observer=Progress()) as nava:
        nava.kill(person(), clear=clear)
    if as_json:
        print_json({"engaged": not clear})
    elif clear:
        say("The kill switch is off. `nava resume RUN` carries on a run that it stopped.")
