"""Every proof in every tree of up to 100 leaves, against pymerkle and RFC 9162's own algorithms."""

from hashlib import sha256

import pytest
from pymerkle import InmemoryTree

from nava.ledger import merkle

LEAVES = [f"leaf {n}".encode() for n in range(100)]
SIZES = range(1, len(LEAVES) + 1)

theirs, ours, stored, ROOTS = InmemoryTree("sha256"), merkle.Frontier(), b"", [merkle.EMPTY_ROOT]
for data in LEAVES:
    theirs.append_entry(data)
    stored += ours.add(merkle.leaf_hash(data))
    ROOTS.append(ours.root())


def read(leaf, level):
    start = (merkle.stored_count(leaf) + level) * 32
    return stored[start : start + 32]


def corruptions(proof):
    yield [*proof, bytes(32)]
    for n, node in enumerate(proof):
        yield [*proof[:n], bytes([node[0] ^ 1]) + node[1:], *proof[n + 1 :]]
        yield proof[:n] + proof[n + 1 :]


def rfc_consistent(first, second, proof):
    """RFC 9162, section 2.1.4.2, on pymerkle's roots. It walks by bits where ours splits ranges."""
    first_hash, second_hash = theirs.get_root(first), theirs.get_root(second)
    path = [first_hash, *proof] if first.bit_count() == 1 else proof
    fn, sn = first - 1, second - 1
    while fn & 1:
        fn, sn = fn >> 1, sn >> 1
    fr = sr = path[0]
    for node in path[1:]:
        if sn == 0:
            return False
        if fn & 1 or fn == sn:
            fr, sr = sha256(b"\1" + node + fr).digest(), sha256(b"\1" + node + sr).digest()
            while fn and not fn & 1:
                fn, sn = fn >> 1, sn >> 1
        else:
            sr = sha256(b"\1" + sr + node).digest()
        fn, sn = fn >> 1, sn >> 1
    return (fr, sr, sn) == (first_hash, second_hash, 0)


def test_roots_agree():
    assert ROOTS[0] == sha256(b"").digest()
    for size in SIZES:
        assert ROOTS[size] == merkle.frontier(read, size).root() == theirs.get_root(size)


def test_every_inclusion_proof():
    for size in SIZES:
        for index in range(size):
            leaf, proof = merkle.leaf_hash(LEAVES[index]), merkle.prove_inclusion(read, index, size)
            assert proof == theirs.prove_inclusion(index + 1, size).path[1:]
            assert merkle.check_inclusion(leaf, index, size, proof, ROOTS[size])
            assert not merkle.check_inclusion(leaf, index + 1, size, proof, ROOTS[size])
            assert not merkle.check_inclusion(leaf, index, size, proof, ROOTS[size - 1])
            for bad in corruptions(proof):
                assert not merkle.check_inclusion(leaf, index, size, bad, ROOTS[size])


def test_every_consistency_proof():
    for size in SIZES:
        for old in range(size + 1):
            proof = merkle.prove_consistency(read, old, size)
            assert old in (0, size) or rfc_consistent(old, size, proof)
            assert merkle.check_consistency(old, ROOTS[old], size, ROOTS[size], proof)
            assert not merkle.check_consistency(old, bytes(32), size, ROOTS[size], proof)
            for bad in corruptions(proof):
                assert not merkle.check_consistency(old, ROOTS[old], size, ROOTS[size], bad)


@pytest.mark.parametrize("index", [0, 50, 99])
def test_a_proof_reads_few_hashes(index):
    reads = []
    merkle.prove_inclusion(lambda *at: reads.append(at) or read(*at), index, 100)
    assert len(reads) <= 2 * (100).bit_length()
