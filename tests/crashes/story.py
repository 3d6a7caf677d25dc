"""The run that is crashed. Each call leaves its own mark, and would leave it twice if repeated."""

import random
import re
from collections import Counter

from tests.chat_server import calls, says

MARK = re.compile(rb"mark-\d")
ANSWER = "Done."
USERS_LINES = "A line of the user's.\n" * 100
FILES = {
    "notes.txt": USERS_LINES + "END\n",
    "old/deep/kept.txt": "kept\n",
    "swap": "a file that becomes a folder\n",
    "tool.sh": "true\n",
    "data.bin": random.Random(0).randbytes(70_000),  # Too large to be stored inside a commit.
}
RESHAPE = "mv old new; rm swap data.bin; mkdir -p swap/empty; chmod 700 tool.sh; ln -s new old"
REPLIES = [
    [
        ("file_edit", {"path": "notes.txt", "old": "END", "new": "mark-1\nEND"}),
        ("shell", {"command": f"echo mark-2 >> tally; {RESHAPE}"}),
        ("file_write", {"path": "made/here.txt", "content": "mark-3\n" + "more\n" * 300}),
    ],
    [
        ("file_read", {"path": "tool.sh"}),
        ("shell", {"command": "sleep 300 & echo mark-4 >> tally"}),
        ("shell", {"command": "echo mark-5 >> tally"}),
    ],
]


class Teller:
    """Stands for a server's list of responses, so that a request sent again gets the same one."""

    def __init__(self, server):
        self._server = server

    def pop(self, _):
        messages = self._server.requests[-1]["messages"]
        turn = sum(message["role"] == "assistant" for message in messages)
        return calls(*REPLIES[turn]) if turn < len(REPLIES) else says(ANSWER)


def marks_in(tree):
    return Counter(
        mark for _, held in tree.values() if isinstance(held, bytes) for mark in MARK.findall(held)
    )


def mark_of(step):
    found = MARK.search(step.call.arguments.encode())
    return found and found[0]
