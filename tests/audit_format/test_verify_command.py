import pytest
from checkpoint.bundles import end_line
from checkpoint.cli import main

from tests.audit_format.logs import OTHER, SIGNER, Log


@pytest.fixture
def verify(tmp_path, capsys):
    def run(lines, head=None, save=lambda text: text.encode(), key=SIGNER.verifier_key):
        (tmp_path / "log").write_bytes(save(b"".join(lines).decode()))
        words = ["audit", "verify", str(tmp_path / "log"), "--key", key]
        if head:
            (tmp_path / "head").write_bytes(save(head))
            words += ["--head", str(tmp_path / "head")]
        return main(words), "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_bundle_verifies_however_it_was_saved(verify, encoding):
    log = Log()
    code, said = verify(
        log.bundle(), log.note(3), lambda t: t.replace("\n", "\r\n").encode(encoding)
    )
    assert code == 0 and "covers entries 1 to 6" in said and "entries 1 to 3" in said


def test_no_cut_passes(verify):
    lines = Log().bundle()
    for kept in range(1, len(lines)):
        assert verify(lines[:kept])[0] == 1
        assert verify([*lines[:kept], lines[kept][:-5]])[0] == 1
    assert "tail was cut" in verify([*lines[:4], end_line(3)])[1]


def test_unsigned_entries_never_pass_as_whole(verify):
    log = Log()
    assert verify(log.bundle(None))[0] == 3
    code, said = verify(log.bundle(log.note(4)))
    assert code == 3 and "Anyone could have written entries 5 to 6" in said


@pytest.mark.parametrize(
    "old, new",
    [
        (b"cfo@", b"ceo@"),
        (b"caf", b"bar"),
        (b'"salt":', b'"content":"x","salt":'),
        (b'"salt":', b'"approved":true,"salt":'),
        (b'"salt":"', b'"salt":"z'),
    ],
)
def test_an_edited_line_fails(verify, old, new):
    lines = Log().bundle()
    lines[3] = lines[3].replace(old, new)
    assert verify(lines)[0] == 1


def test_other_histories_and_keys_fail(verify):
    log, rewritten = Log(), Log(actor="ceo@example.com")
    assert "rewritten" in verify(rewritten.bundle(), log.note(3))[1]
    assert verify(rewritten.bundle(log.note()))[0] == 1
    assert verify(log.bundle(), Log(7).note())[0] == 1
    assert verify(log.bundle(), Log(0, chain="xyz").note())[0] == 1
    assert verify(log.bundle(log.note(signer=OTHER)))[0] == 1
    assert verify(log.bundle() * 2)[0] == 1


def test_a_missing_payload_needs_a_later_signed_erasure(verify):
    log = Log()
    log.strip(2)
    assert "Entry 2" in verify(log.bundle())[1]
    log.add("content.erased", ranges=[[2, 99]])
    assert verify(log.bundle())[0] == 0
    assert verify(log.bundle(log.note(6)))[0] == 1
    log.add()
    log.strip(8)
    assert "Entry 8" in verify(log.bundle())[1]


def test_a_receipt_proves_only_its_own_entries(verify):
    log = Log(actor="cfo\x1b[2J")
    code, said = verify(log.receipt(1, 3, 5), log.note())
    assert code == 0 and "cannot prove" in said and "\x1b" not in said
    assert "does not belong" in verify(log.receipt(1, 2))[1]
    assert verify(log.receipt(1, 3, 3))[0] == 1
    assert "not in the signed log" in verify(Log().receipt(1, note=log.note()))[1]
    assert "fork" in verify(log.receipt(1), Log().note())[1]
    assert verify(log.receipt(1), log.note(3))[0] == 2


def test_bad_input_is_named(verify):
    assert verify([b"number,verdict\n"])[0] == verify([])[0] == 2
    assert "not a verifier key" in verify(Log().bundle(), key="abc")[1]
    assert "signed note" in verify(Log().bundle(), "hello")[1]
