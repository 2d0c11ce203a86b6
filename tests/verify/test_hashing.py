import hashlib

from covsearch.verify.hashing import Hashing


def test_a_key_is_derived_cheaply_only_while_that_is_asked_for(monkeypatch):
    real = hashlib.pbkdf2_hmac
    for name in ("pbkdf2_hmac", "scrypt"):
        monkeypatch.setattr(hashlib, name, getattr(hashlib, name))
    hashing = Hashing()
    hashing.install()
    assert hashlib.pbkdf2_hmac("sha256", b"a", b"b", 50) == real("sha256", b"a", b"b", 50)
    assert not hashing.is_used
    hashing.is_quick = True
    assert hashlib.pbkdf2_hmac("sha256", b"a", b"b", iterations=50) == real("sha256", b"a", b"b", 1)
    assert hashing.is_used
