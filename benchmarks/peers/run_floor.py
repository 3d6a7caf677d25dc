"""The floor: the standard library alone, each message encoded once, and two fsyncs a step."""

import json
import os
import sys
from http.client import HTTPConnection
from urllib.parse import urlsplit

from file_tools import file_read, file_write


def main(objective: str, base_url: str, state: str, _steps: str) -> None:
    url = urlsplit(base_url)
    connection = HTTPConnection(url.netloc)
    body = bytearray(b'{"model":"bench","messages":[]}')
    with open(f"{state}/log.jsonl", "ab", buffering=0) as log:

        def record(message: object, separator: bytes = b",") -> None:
            encoded = json.dumps(message).encode()
            log.write(encoded + b"\n")
            os.fsync(log.fileno())
            body[-2:] = separator + encoded + b"]}"

        record({"role": "user", "content": objective}, separator=b"")
        while True:
            headers = {"Content-Type": "application/json"}
            connection.request("POST", f"{url.path}/chat/completions", body, headers)
            message = json.load(connection.getresponse())["choices"][0]["message"]
            record(message)
            if "tool_calls" not in message:
                print(message["content"])
                return
            (call,) = message["tool_calls"]
            arguments = json.loads(call["function"]["arguments"])
            reads = call["function"]["name"] == "file_read"
            result = file_read(**arguments) if reads else file_write(**arguments)
            record({"role": "tool", "tool_call_id": call["id"], "content": result})


if __name__ == "__main__":
    main(*sys.argv[1:])
