"""A run as it was after a step: its files and its conversation."""

from collections.abc import Sequence
from functools import reduce
from itertools import takewhile
from typing import NamedTuple

from nava.domain import events as e
from nava.domain.conversation import Message, Reply, ToolResult
from nava.domain.errors import UsageError
from nava.domain.files import Tree, copyable
from nava.domain.labels import Label
from nava.domain.ports import ContentStore
from nava.projections.agent import MAIN
from nava.projections.run import RunState, fold
from nava.projections.trees import tree_at


class Past(NamedTuple):
    state: RunState  # Folded up to the step's receipt.
    files: Tree
    missing: list[str]
    conversation: list[Message]
    label: Label


def working_memory(state: RunState) -> list[e.Event]:
    """What the team and its main agent had, less the other agents' own."""
    pad = [event for (owner, _), event in state.pad.items() if owner in ("", MAIN)]
    return [*pad, *(c for agent, c in state.table_changes if agent == MAIN or not c.private)]


def past(records: Sequence[e.Record], step: int, content: ContentStore) -> Past:
    whole = fold(records)
    require_step(whole, step)
    ends = (
        count
        for count, record in enumerate(records, 1)
        if not step or (isinstance(record.event, e.CallFinished) and record.event.step == step)
    )
    if (count := next(ends, None)) is None:
        raise UsageError(f"Step {step} has no result. Fork at an earlier step, or resume the run.")
    state = fold(records[:count])
    files, missing = copyable(tree_at(whole, len(state.history.edits), content))
    steps = (*whole.steps[:step], *state.steps[step:])  # In a team, a later one can end first.
    labels = (each.receipt.label for each in steps if each.receipt)
    label = reduce(Label.joined, labels, state.main.label)
    return Past(state, files, missing, _conversation(whole, state, step), label)


def require_step(state: RunState, step: int) -> None:
    if not 0 <= step <= len(state.steps):
        raise UsageError(f"Run {state.id} has steps up to {len(state.steps)}, so no step {step}.")


def _conversation(whole: RunState, then: RunState, step: int) -> list[Message]:
    """The main agent's. Calls of its last reply that were not yet over are as if never made."""
    main, messages = then.main, list(then.main.context.messages)
    if main.calls and isinstance(reply := messages.pop(), Reply):
        over = takewhile(lambda each: each.number <= step and not each.waiting, main.turn)
        made = (whole.steps[each.number - 1] for each in over)
        finished = [(each.call, each.receipt) for each in made if each.receipt]
        messages.append(reply.model_copy(update={"calls": tuple(call for call, _ in finished)}))
        messages += [ToolResult(call.id, got.output, got.images) for call, got in finished]
    return messages
