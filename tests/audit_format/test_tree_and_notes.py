import json
import random
import sys
from base64 import b64decode
from pathlib import Path

import pytest
from checkpoint import CheckpointError, merkle, notes
from checkpoint.entries import BrokenChain, ChainWalk, Ranges

from tests.audit_format.logs import OTHER, SIGNER, Log, root, subtrees

CASES = Path(__file__).resolve().parents[3] / "shared" / "merkle"


def inclusion(case, proof):
    leaf, top = b64decode(case["leafHash"] or ""), b64decode(case["root"] or "")
    merkle.verify_inclusion(case["leafIdx"], case["treeSize"], leaf, proof, top)


def consistency(case, proof):
    roots = b64decode(case["root1"] or ""), b64decode(case["root2"] or "")
    merkle.verify_consistency(case["size1"], case["size2"], proof, *roots)


@pytest.mark.parametrize("check", [inclusion, consistency])
def test_public_proof_cases_are_accepted_or_refused_as_published(check):
    path = CASES / f"{check.__name__}.jsonl"
    if not path.exists():
        pytest.skip(f"Put github.com/transparency-dev/merkle's testdata in {path}, a case a line.")
    cases, refused = [json.loads(line) for line in path.read_text().splitlines()], []
    for case in cases:
        try:
            check(case, [b64decode(value) for value in case["proof"] or ()])
        except merkle.BadProof:
            refused.append(case["name"])
    assert len(cases) == 98
    assert refused == [case["name"] for case in cases if case["wantErr"]]


def test_every_proof_of_small_trees_verifies():
    leaves, frontier = Log(34).leaves, merkle.Frontier()
    tree, roots = subtrees(leaves), [root(leaves[:n]) for n in range(35)]
    assert frontier.root() == roots[0]
    for size, leaf in enumerate(leaves, 1):
        frontier.add(leaf)
        assert frontier.root() == merkle.root_of(size, tree) == roots[size]
        for i in range(size):
            proof = merkle.inclusion_proof(i, size, tree)
            merkle.verify_inclusion(i, size, leaves[i], proof, roots[size])
            proof = merkle.consistency_proof(i + 1, size, tree)
            merkle.verify_consistency(i + 1, size, proof, roots[i + 1], roots[size])


def test_the_signed_note_specifications_vector_verifies():
    key = "example.com/foo+530d903a+AekyeRrm56hApGFkyQR4ZCbV54Id2LKaANYcrnKv3U2k"
    note = (
        "This is an example message.\n\n— example.com/foo Uw2QOkn8srV1yJGh2VYRlL1Tnagv1YEq6TfXpp"
        "zi2ONncAlTgK7Ztg1ERYNZXsYjOBH3mFXmRKuwHjG1Yu72IneyaQM=\n"
    )
    assert notes.open_note(note, [key]) == "This is an example message.\n"
    with pytest.raises(notes.BadSignature):
        notes.open_note(note.replace("an example", "another"), [key])


def test_unknown_signers_are_skipped_but_never_enough():
    note = Log().note(signer=OTHER)
    with pytest.raises(notes.UnknownSigner):
        notes.open_head(note, [SIGNER.verifier_key])
    assert notes.open_head(SIGNER.cosign(note), [SIGNER.verifier_key]).size == 6


def test_ranges_behave_as_a_set():
    chance = random.Random(5)
    for _ in range(200):
        pairs = [(a := chance.randrange(40), a + chance.randrange(-1, 6)) for _ in range(8)]
        ranges, expected = Ranges(pairs), {n for a, b in pairs for n in range(a, b + 1)}
        assert {n for n in range(50) if n in ranges} == expected


def test_erasure_excuses_only_content_that_is_wholly_gone():
    body, stored, salt, _ = Log().rows[0]
    assert ChainWalk("abc", erased=Ranges([(1, 1)])).step(body, stored, None, None)["n"] == 1
    for erased, rest in [(2, (None, None)), (1, (salt, None)), (1, (salt, b"{}"))]:
        with pytest.raises(BrokenChain):
            ChainWalk("abc", erased=Ranges([(erased, erased)])).step(body, stored, *rest)


def test_adding_many_leaves_at_once_gives_the_same_tree():
    one_by_one, at_once = merkle.Frontier(), merkle.Frontier()
    for count in [0, 1, 2, 5, 8, 3, 64, 45, 128, 1, 255]:
        leaves = [(one_by_one.size + n).to_bytes(32, "big") for n in range(count)]
        for leaf in leaves:
            one_by_one.add(leaf)
        at_once.extend(leaves)
        assert (at_once.size, at_once.hashes) == (one_by_one.size, one_by_one.hashes)


def test_without_cryptography_the_error_names_that_package_and_not_the_sdk(monkeypatch):
    # The SDK's name on PyPI belongs to another project.
    monkeypatch.setitem(sys.modules, "cryptography.hazmat.primitives.asymmetric", None)
    with pytest.raises(CheckpointError, match="`pip install cryptography`"):
        notes.Signer("log", bytes(32))
