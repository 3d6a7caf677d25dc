"""The user's secrets, in one encrypted file.

The file is a line of text, `nava-vault 1 PLACE ID`, and then a SecretBox of JSON. PLACE says where
the key is, `keyring` or `file`, and ID names the key in the keyring.
"""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from nava.domain.errors import NavaError, UsageError
from nava.domain.policy import host_pattern

VAULT_FILE = "vault"
KEY_FILE = "vault.key"
KEYRING_SERVICE = "nava-vault"
KEY_BYTES = 32
MIN_VALUE_CHARS = 4
MAX_VALUE_BYTES = 64 * 1024

_HEADER = rb"nava-vault 1 (keyring|file) ([0-9a-f]{16})\n"
# Variables that decide which code runs or where traffic goes, and those that NAVA sets itself.
_RESERVED = r"""(?ix)
    PATH(EXT)? | HOME | USER | LOGNAME | SHELL(OPTS)? | (OLD)?PWD | TERM | LANG | IFS | ENV | CDPATH
  | TMP(DIR)? | TEMP | PS[0-4] | PROMPT_COMMAND | ZDOTDIR | EDITOR | VISUAL | PAGER | COMSPEC
  | (LD|DYLD|BASH|LC|XDG|GIT_CONFIG|SSL_CERT)_\w* | NAVA_HOME
  | BASHOPTS | GCONV_PATH | GLIBC_TUNABLES
  | PYTHON(PATH|HOME|STARTUP|INSPECT|USERBASE|WARNINGS|BREAKPOINT) | NODE_(OPTIONS|PATH)
  | PERL5?(LIB|OPT) | RUBY(LIB|OPT) | CLASSPATH | \w*JAVA(_TOOL)?_OPTIONS | \w+_ASKPASS
  | GIT_(SSH(_COMMAND)?|DIR|EXEC_PATH|EDITOR|PAGER|EXTERNAL_DIFF) | (HTTPS?|ALL|NO|FTP)_PROXY
  | \w+_CA_(BUNDLE|CERTS)
"""


class VaultEntry(NamedTuple):
    value: str
    hosts: tuple[str, ...]

    def __repr__(self) -> str:
        return f"VaultEntry(value=<hidden>, hosts={self.hosts!r})"


class Vault:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._path = folder / VAULT_FILE
        self._keys: dict[bytes, bytes] = {}  # By header. A keyring is slow, and may prompt.

    def set(self, name: str, value: str, hosts: Sequence[str]) -> None:
        _check(name, value)
        entry = VaultEntry(value, tuple(dict.fromkeys(map(_host, hosts))))
        with self._locked():
            header, entries = self._open()
            self._save(header or self._new_key(), {**entries, name: entry})

    def remove(self, name: str) -> bool:
        if name not in self.entries():
            return False
        with self._locked():
            header, entries = self._open()
            if removed := entries.pop(name, None) is not None:
                self._save(header, entries)
            return removed

    def entries(self) -> dict[str, VaultEntry]:
        return self._open()[1]

    def key_place(self) -> str:
        """Where the key is, in words. Does not open the keyring."""
        header, _ = self._read()
        if not header:
            return "nowhere yet: no secret has been stored"
        return "the OS keyring" if b"keyring" in header else f"the file {self._folder / KEY_FILE}"

    @contextmanager
    def _locked(self) -> Iterator[None]:
        from filelock import FileLock

        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._folder.chmod(0o700)
            with FileLock(self._folder / "vault.lock", mode=0o600):
                yield
        except OSError as error:
            raise NavaError(f"Cannot write the vault {self._path}: {error.strerror}.") from error

    def _read(self) -> tuple[bytes, bytes]:
        """Needs no lock, since the file is only ever replaced whole."""
        try:
            data = self._path.read_bytes()
        except FileNotFoundError:
            return b"", b""
        except OSError as error:
            raise NavaError(f"Cannot read the vault {self._path}: {error.strerror}.") from error
        if not (header := re.match(_HEADER, data)):
            raise self._unreadable("it is damaged, or a later NAVA wrote it")
        return header[0], data[header.end() :]

    def _open(self) -> tuple[bytes, dict[str, VaultEntry]]:
        header, sealed = self._read()
        if not header:
            return header, {}
        from nacl.exceptions import CryptoError
        from nacl.secret import SecretBox

        try:
            key = self._keys.get(header) or self._load_key(header)
            stored = json.loads(SecretBox(key).decrypt(sealed))
        except (CryptoError, ValueError):
            raise self._unreadable("it is damaged, or its key is not the right one") from None
        self._keys[header] = key
        return header, {
            name: VaultEntry(value, tuple(hosts)) for name, (value, hosts) in stored.items()
        }

    def _save(self, header: bytes, entries: dict[str, VaultEntry]) -> None:
        from nacl.secret import SecretBox

        plain = json.dumps(entries, sort_keys=True).encode()
        _write_whole(self._path, header + SecretBox(self._keys[header]).encrypt(plain))

    def _load_key(self, header: bytes) -> bytes:
        place, key_id = header.decode().split()[2:]
        if place == "file":
            try:
                return (self._folder / KEY_FILE).read_bytes()
            except OSError as error:
                cause = f"its key {self._folder / KEY_FILE} cannot be read ({error.strerror})"
                raise self._unreadable(cause) from error
        try:
            import keyring

            stored = keyring.get_password(KEYRING_SERVICE, key_id)
        except Exception as error:  # Each backend has errors of its own.
            raise NavaError(
                f"The key of the vault {self._path} is in the OS keyring, which is locked or out "
                f"of reach ({type(error).__name__}). Unlock it, or run NAVA in your desktop "
                "session. The vault is unchanged."
            ) from error
        if stored is None:
            raise self._unreadable(f"the OS keyring no longer has its key ({KEYRING_SERVICE})")
        return bytes.fromhex(stored)

    def _new_key(self) -> bytes:
        """Store a key before anything is sealed with it. Gives the header that leads to it."""
        key, key_id, path = os.urandom(KEY_BYTES), os.urandom(8).hex(), self._folder / KEY_FILE
        if _put_in_keyring(key_id, key):
            place = "keyring"
        elif path.exists():  # It may be all that opens a vault that was moved aside.
            place, key = "file", path.read_bytes()
            if len(key) != KEY_BYTES:
                raise NavaError(f"The vault's key {path} is damaged. Move it away and try again.")
        else:
            place = "file"
            _write_whole(path, key)
        header = f"nava-vault 1 {place} {key_id}\n".encode()
        self._keys[header] = key
        return header

    def _unreadable(self, cause: str) -> NavaError:
        return NavaError(
            f"Cannot open the vault {self._path}: {cause}. Restore it and its key from a backup, "
            "or move the vault away and store your secrets again."
        )


def _put_in_keyring(key_id: str, key: bytes) -> bool:
    import keyring
    from keyring.errors import KeyringLocked

    try:
        keyring.set_password(KEYRING_SERVICE, key_id, key.hex())
        return keyring.get_password(KEYRING_SERVICE, key_id) == key.hex()  # Some keep nothing.
    except KeyringLocked as error:
        raise NavaError(
            "The OS keyring is locked, so nothing was stored. Unlock it and try again. To keep the "
            "vault's key in a file, set PYTHON_KEYRING_BACKEND=keyring.backends.null.Keyring."
        ) from error
    except Exception:  # There is none that works, as on a server.
        return False


def _check(name: str, value: str) -> None:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,127}", name):
        # The name is not shown: it may be NAME=value, or the value itself.
        raise UsageError(
            "A secret's name is that of an environment variable, such as GITHUB_TOKEN: up to 128 "
            "letters, digits and underscores, with no digit first."
        )
    if re.fullmatch(_RESERVED, name):
        raise UsageError(f"{name} changes how programs run, so a secret cannot have that name.")
    if re.search("[\0\ud800-\udfff]", value):
        raise UsageError(f"The value of {name} must be text with no NUL. Store bytes as base64.")
    if len(value.strip()) < MIN_VALUE_CHARS or len(value.encode()) > MAX_VALUE_BYTES:
        raise UsageError(
            f"The value of {name} must have at least {MIN_VALUE_CHARS} characters, so that it can "
            f"be masked, and at most {MAX_VALUE_BYTES // 1024} KB."
        )


def _host(pattern: str) -> str:
    try:
        return host_pattern(pattern)
    except ValueError as error:
        raise UsageError(f"One of the secret's hosts is not valid: {error}.") from None


def _write_whole(path: Path, data: bytes) -> None:
    """Leave either the old file or the new one, readable by its owner alone."""
    partial = path.with_name(f"{path.name}.partial")
    partial.unlink(missing_ok=True)
    with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)
    if os.name == "posix":
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
