"""A strict C2SP witness on loopback. It imports nothing of NAVA's."""

import re
import threading
from base64 import b64decode, b64encode
from contextlib import suppress
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from nacl.exceptions import BadSignatureError
from nacl.signing import SigningKey, VerifyKey

TIME = 1679315147
NUMBER, HASH = r"0|[1-9][0-9]*", r"[A-Za-z0-9+/]{43}="
REQUEST = re.compile(
    rf"old (?P<old>{NUMBER})\n(?P<proof>(?:{HASH}\n){{0,63}})\n"
    rf"(?P<text>(?P<origin>.+)\n(?P<size>{NUMBER})\n(?P<root>{HASH})\n(?:.+\n)*)\n"
    r"(?P<signatures>(?:— [^\s+]+ [A-Za-z0-9+/=]+\n)+)"
)


def verifier_key(name, typed_key):
    key_id = sha256(f"{name}\n".encode() + typed_key).hexdigest()[:8]
    return f"{name}+{key_id}+{b64encode(typed_key).decode()}"


def consistent(old, old_root, size, root, proof):
    """Both roots, rebuilt by the recursion that defines a proof in RFC 6962, section 2.1.2."""
    proof = list(proof)

    def roots(m, n, whole):
        if m == n:
            return (old_root if whole else proof.pop(),) * 2
        k, other = 2 ** ((n - 1).bit_length() - 1), proof.pop()
        if m <= k:
            before, now = roots(m, k, whole)
            return before, sha256(b"\1" + now + other).digest()
        return tuple(sha256(b"\1" + other + each).digest() for each in roots(m - k, n - k, False))

    try:
        return (not old or roots(old, size, True) == (old_root, root)) and not proof
    except IndexError:
        return False


class Cosigner:
    def __init__(self, name="witness.example/w1"):
        self.name, self._secret = name, SigningKey(sha256(name.encode()).digest())
        self.key = verifier_key(name, b"\4" + bytes(self._secret.verify_key))

    def line(self, text, time=TIME):
        signature = self._secret.sign(f"cosignature/v1\ntime {time}\n".encode() + text).signature
        whole = bytes.fromhex(self.key.split("+")[1]) + time.to_bytes(8, "big") + signature
        return f"— {self.name} {b64encode(whole).decode()}\n".encode()


class WitnessServer(ThreadingHTTPServer):
    """`tamper` takes a status and a body, and gives those to send. A body may be many chunks."""

    def __init__(self, name="witness.example/w1"):
        super().__init__(("127.0.0.1", 0), Handler)
        self.cosigner = Cosigner(name)
        self.url = f"http://127.0.0.1:{self.server_port}/prefix"
        self.setting = {"url": self.url, "key": self.cosigner.key}
        self.logs, self.latest, self.requests, self.statuses = {}, {}, [], []
        self.other_root_status = 422  # It is 409 in version 1.0.0 of the protocol.
        self.tamper = lambda status, body: (status, body)
        self.lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def trust(self, log_key):
        self.logs[log_key.split("+")[0]] = log_key

    def add_checkpoint(self, body):
        if not (asked := REQUEST.fullmatch(body.decode())):
            return 400, b"malformed\n"
        origin, old, size = asked["origin"], int(asked["old"]), int(asked["size"])
        text, root = asked["text"].encode(), b64decode(asked["root"])
        if origin not in self.logs:
            return 404, b"unknown log\n"
        if not signed(text, asked["signatures"], self.logs[origin]):
            return 403, b"no trusted signature\n"
        if old > size:
            return 400, b"the old size is larger\n"
        known, known_root = self.latest.get(origin, (0, sha256().digest()))
        if old != known:
            return 409, b"%d\n" % known
        if old == size and root != known_root:
            return self.other_root_status, b"%d\n" % known
        if not consistent(old, known_root, size, root, map(b64decode, asked["proof"].split())):
            return 422, b"bad proof\n"
        self.latest[origin] = size, root
        return 200, self.cosigner.line(text)


def signed(text, lines, log_key):
    name, key_id, key = log_key.split("+", 2)
    found = [b64decode(line.split()[2]) for line in lines.splitlines() if line.split()[1] == name]
    try:
        verify = VerifyKey(b64decode(key)[1:]).verify
        return bool([verify(text, each[4:]) for each in found if each[:4].hex() == key_id])
    except BadSignatureError:
        return False


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["content-length"]))
        with server.lock:
            here = urlsplit(self.path).path == "/prefix/add-checkpoint"
            status, reply = server.tamper(*(server.add_checkpoint(body) if here else (404, b"")))
            server.requests.append(body)
            server.statuses.append(status)
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("content-type", "text/x.tlog.size" if status == 409 else "text/plain")
            self.end_headers()
            for chunk in [reply] if isinstance(reply, bytes) else reply:
                self.wfile.write(chunk)

    def log_message(self, *_):
        pass
