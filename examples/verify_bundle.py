"""Check a NAVA bundle with none of NAVA's code, following docs/bundle-format.md.

    pip install blake3 pynacl
    python verify_bundle.py BUNDLE VERIFIER_KEY

It reads the bundle into memory, and sets no limit on its size.
"""

import json
import sys
import zipfile
from base64 import b64decode, b64encode
from hashlib import sha256

from blake3 import blake3
from nacl.signing import VerifyKey

FIXED = {"format", "key", "checkpoint", "seal.tlog-proof", "envelopes.jsonl", "payloads.txt"}


def require(holds, otherwise):
    if not holds:
        raise ValueError(otherwise)


def lines(data):
    require(data.endswith(b"\n"), "a file is cut short")
    return data[:-1].split(b"\n")


def signed_checkpoint(note, verifier_key):
    """The tree's size and root, if the key signed them."""
    name, _, encoded = verifier_key.split("+", 2)
    key = b64decode(encoded, validate=True)
    key_id = sha256(name.encode() + b"\n" + key).digest()[:4]
    text, signatures = note.split(b"\n\n")
    origin, size, root = text.decode().split("\n")
    require(origin == name, "the checkpoint is of another ledger")
    # NAVA's own signature comes first. The other lines must at least be signatures.
    parsed = [line.decode().split(" ") for line in lines(signatures)]
    require(all(len(each) == 3 and each[0] == "\N{EM DASH}" for each in parsed), "a stray line")
    signature = b64decode(parsed[0][2], validate=True)
    require((parsed[0][1], signature[:4]) == (name, key_id), "the key did not sign it")
    VerifyKey(key[1:]).verify(text + b"\n", signature[4:])
    return int(size), b64decode(root, validate=True)


def chain(envelopes, payloads):
    """The last envelope and its leaf hash, if each follows the one before."""
    require(len(envelopes) == len(payloads), "an event or a payload is missing")
    leaf, run = b"", json.loads(envelopes[0])["run"]
    for number, (line, payload) in enumerate(zip(envelopes, payloads, strict=True)):
        envelope = json.loads(line)
        place = (envelope["run"], envelope["number"], envelope["previous"])
        require(place == (run, number, b64encode(leaf).decode()), f"event {number} is out of place")
        if payload:
            require(payload[:64] == payload[:64].lower(), f"salt {number} differs")
            digest = blake3(payload[64:], key=bytes.fromhex(payload[:64].decode())).digest()
            require(b64encode(digest).decode() == envelope["digest"], f"payload {number} differs")
        leaf = sha256(b"\x00" + line).digest()
    return envelope, leaf


def verify(path, verifier_key):
    with zipfile.ZipFile(path) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
        require(len(files) == len(archive.namelist()), "a file is there twice")
    require(files["format"] == b"nava-bundle 1\n", "the format is not 1")
    require(files["key"] == f"{verifier_key}\n".encode(), "it names another key")

    # 1. The checkpoint is signed by the key.
    size, root = signed_checkpoint(files["checkpoint"], verifier_key)

    # 2. The events form one chain, from the run's first.
    payloads = lines(files["payloads.txt"])
    last, node = chain(lines(files["envelopes.jsonl"]), payloads)

    # 3. The last is a seal, and is the last leaf of the signed tree.
    require((last["type"], last["position"]) == ("run.sealed", size - 1), "the end is missing")
    head, note = files["seal.tlog-proof"].split(b"\n\n", 1)
    version, index, *siblings = head.decode().split("\n")
    require((version, index) == ("c2sp.org/tlog-proof@v1", f"index {size - 1}"), "a wrong proof")
    require(note == files["checkpoint"], "the proof is for another checkpoint")
    require(len(siblings) == (size - 1).bit_count(), "the proof has the wrong length")
    for sibling in siblings:  # All the last leaf's siblings are on its left.
        node = sha256(b"\x01" + b64decode(sibling, validate=True) + node).digest()
    require(node == root, "the seal is not under the checkpoint")

    # 4. The bundle holds just what the seal says.
    seal = json.loads(payloads[-1][64:])
    require(all(bool(each) == seal["with_content"] for each in payloads[:-1]), "wrong payloads")
    attached = sorted(files.keys() - FIXED)
    listing = "".join(f"{blake3(files[name]).hexdigest()}  {name}\n" for name in attached)
    require(blake3(listing.encode()).hexdigest() == seal["listing"], "an attachment differs")
    return f"Run {last['run']} is whole: {len(payloads)} events."


if __name__ == "__main__":
    try:
        print(verify(*sys.argv[1:]))
    except Exception as error:  # Whatever cannot be read is not verified.
        sys.exit(f"Not verified: {error!r}")
