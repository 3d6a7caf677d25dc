"""The Merkle tree of RFC 9162, over stored subtree hashes.

Each leaf stores its own hash and then the hash of every subtree that it completes. Any root or
proof can be put together from O(log n) of those.
"""

from collections.abc import Callable, Sequence
from hashlib import sha256

HASH_BYTES = 32
EMPTY_ROOT = sha256().digest()

ReadHash = Callable[[int, int], bytes]
"""Given a leaf and a level, the hash of the subtree of 2**level leaves that ends at that leaf."""


def leaf_hash(data: bytes) -> bytes:
    return sha256(b"\x00" + data).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\x01" + left + right).digest()


def stored_count(size: int) -> int:
    """How many hashes the first `size` leaves store."""
    return 2 * size - size.bit_count()


class Frontier:
    """The right edge of a tree: enough to add leaves and compute the root."""

    def __init__(self, size: int = 0, peaks: Sequence[bytes] = ()) -> None:
        self.size = size
        self.peaks = list(peaks)

    def add(self, leaf: bytes) -> bytes:
        """Add a leaf hash, and return the hashes to store for it."""
        stored = top = leaf
        carry = self.size
        while carry & 1:
            top = node_hash(self.peaks.pop(), top)
            stored += top
            carry >>= 1
        self.peaks.append(top)
        self.size += 1
        return stored

    def root(self) -> bytes:
        if not self.peaks:
            return EMPTY_ROOT
        root = self.peaks[-1]
        for peak in self.peaks[-2::-1]:
            root = node_hash(peak, root)
        return root


def frontier(read: ReadHash, end: int, start: int = 0) -> Frontier:
    """The frontier of the subtree over leaves `start` to `end`."""
    size, peaks = end - start, []
    while start < end:
        level = (end - start).bit_length() - 1
        start += 1 << level
        peaks.append(read(start - 1, level))
    return Frontier(size, peaks)


def prove_inclusion(read: ReadHash, index: int, size: int) -> list[bytes]:
    return [frontier(read, end, start).root() for start, end in _siblings(index, index + 1, size)]


def check_inclusion(
    leaf: bytes, index: int, size: int, proof: Sequence[bytes], root: bytes
) -> bool:
    if not 0 <= index < size:
        return False
    siblings = _siblings(index, index + 1, size)
    if len(proof) != len(siblings):
        return False
    for (start, _), other in zip(siblings, proof, strict=True):
        leaf = node_hash(other, leaf) if start < index else node_hash(leaf, other)
    return leaf == root


def prove_consistency(read: ReadHash, old_size: int, size: int) -> list[bytes]:
    if old_size in (0, size):
        return []
    peak = old_size & (old_size - 1)  # Where the old tree's last full subtree starts.
    ranges = _siblings(peak, old_size, size)
    if peak:  # Otherwise that subtree is the old tree, whose root the checker has.
        ranges.insert(0, (peak, old_size))
    return [frontier(read, end, start).root() for start, end in ranges]


def check_consistency(
    old_size: int, old_root: bytes, size: int, root: bytes, proof: Sequence[bytes]
) -> bool:
    if not 0 <= old_size <= size:
        return False
    if old_size in (0, size):
        return not proof and old_root == (root if old_size else EMPTY_ROOT)
    peak = old_size & (old_size - 1)
    hashes = list(proof) if peak else [old_root, *proof]
    siblings = _siblings(peak, old_size, size)
    if len(hashes) != len(siblings) + 1:
        return False
    old = new = hashes[0]
    for (start, _), other in zip(siblings, hashes[1:], strict=True):
        if start < peak:
            old, new = node_hash(other, old), node_hash(other, new)
        else:
            new = node_hash(new, other)
    return old == old_root and new == root


def _siblings(first: int, last: int, size: int) -> list[tuple[int, int]]:
    """The leaf ranges beside the way from the subtree `first` to `last` up to the root."""
    start, end, beside = 0, size, []
    while (start, end) != (first, last):
        middle = start + (1 << ((end - start - 1).bit_length() - 1))
        if first < middle:
            beside.append((middle, end))
            end = middle
        else:
            beside.append((start, middle))
            start = middle
    return beside[::-1]
