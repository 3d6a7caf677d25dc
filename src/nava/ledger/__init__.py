"""The signed log: append, Merkle tree, checkpoints, content store and verification."""
