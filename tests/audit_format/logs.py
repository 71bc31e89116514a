"""A small log, and a tree built straight from the definition in RFC 6962."""

from hashlib import sha256

from checkpoint import bundles, entries, merkle
from checkpoint.notes import Head, Signer

SIGNER = Signer("example.com", b"1" * 32)
OTHER = Signer("example.com", b"2" * 32)


def root(leaves):
    if len(leaves) < 2:
        return leaves[0] if leaves else sha256().digest()
    k = 1
    while k * 2 < len(leaves):
        k *= 2
    return sha256(b"\x01" + root(leaves[:k]) + root(leaves[k:])).digest()


def subtrees(leaves):
    return lambda level, index: root(leaves[index << level : (index + 1) << level])


class Log:
    def __init__(self, size=6, actor="cfo@example.com", chain="abc"):
        self.rows, self.actor, self.chain = [], actor, chain
        for n in range(1, size + 1):
            self.add(subject=f"esc_{n % 2}")

    def add(self, kind="vote", subject=None, **data):
        n, prev = len(self.rows) + 1, self.rows[-1][1] if self.rows else entries.GENESIS
        salt, content = bytes([n]) * 16, f'{{"note":"café\u2028 {n}"}}'.encode()
        digest = entries.content_digest(salt, content)
        body = entries.encode_event(self.chain, n, prev, n, kind, self.actor, subject, data, digest)
        self.rows.append((body, entries.entry_hash(body), salt, content))

    def strip(self, number):
        self.rows[number - 1] = (*self.rows[number - 1][:2], None, None)

    @property
    def leaves(self):
        return [bytes.fromhex(row[1]) for row in self.rows]

    def note(self, size=None, signer=SIGNER):
        leaves = self.leaves[:size]
        return signer.sign(Head(f"example.com/{self.chain}", len(leaves), root(leaves)).text)

    def bundle(self, note=""):
        return list(
            bundles.bundle_lines(self.chain, self.note() if note == "" else note, self.rows)
        )

    def receipt(self, *numbers, note=None):
        size, tree = len(self.rows), subtrees(self.leaves)
        proven = [(self.rows[n - 1], merkle.inclusion_proof(n - 1, size, tree)) for n in numbers]
        return list(bundles.receipt_lines(self.chain, note or self.note(), numbers[0], proven))
