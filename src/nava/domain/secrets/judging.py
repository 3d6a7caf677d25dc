"""Whether a name or a value looks like a secret's."""

from functools import lru_cache

from nava.domain.secrets.spans import compiled

MIN_DISTINCTIVE_CHARS = 8

_PASSWORD = r"\w*(?:password|passwd|passphrase|passcode)s?|(?:db|smtp|ssh)?pass|pwd|pw|pin"
_SECRET_WORD = (
    rf"{_PASSWORD}|\w*(?:secret|token|credential)s?|creds|salt|pepper|pat|psk|mnemonic"
    r"|(?:api|access|account|app|auth|license|master|private|secret|signing)?keys?"
)
_SECRET_LAST = frozenset("auth authorization cookie bearer".split())
# With one of these last, a name is about a secret and does not hold it: TOKEN_URL.
_ABOUT = frozenset(
    """
    age alg algorithm arn audience backend backends bits bytes class cmd command cost count days dir
    directory domain driver duration email enabled encoding endpoint env expiration expire expires
    expiry field file filename format hasher header helper host hours id in interval issuer
    iterations length level lifespan lifetime limit location method minutes mode ms name param path
    period policy port prefix provider region required rounds scheme scope seconds secure size sock
    source store strategy suffix time timeout ttl type uri url user username vault version window
    """.split()
)
_NOT_SECRET = frozenset(
    "max min num use enable disable allow require skip public publishable".split()
)
_OTHER_KEY = r"\b(?:primary|foreign|sort|partition|cache|routing|object|project|hot) keys?$"
_FLAGS = frozenset("true false yes no on off none null nil ~ 0 1 auto enabled disabled".split())
_REFERENCE = r"\$\{\w+\}|\$[A-Z_][A-Z0-9_]*|\$\(.*\)|\$?\{\{.*\}\}|%\w+%"
_PATH = r"(?:~|\.\.?|\$\{?\w+\}?|[A-Za-z]:)?[/\\][\w./\\ @-]*|[\w./-]+\.(?:json|pem|key)"
_PLACEHOLDER = r"""(?ix)
    (?:my|the|test|dummy|fake)?[_ -]?(?:pass(?:word|wd)?|pwd?|secret|token|(?:api)?[_-]?key)\d?
    | (?:your|change|replace|insert|example|placeholder)[a-z_ -]* | x+ | [*.#?_-]+ | <.*> | \[.*\]
    | \{.*\} | \$\{.*\} | \$[a-z_]+ | %(?:\(\w+\))?s | tiger  # As in scott:tiger, in docs.
"""


@lru_cache(maxsize=1024)
def words_of(name: str) -> tuple[str, ...]:
    return tuple(map(str.lower, compiled(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])").findall(name)))


@lru_cache(maxsize=1024)
def is_secret_name(name: str) -> bool:
    words = words_of(name)
    if not words or words[-1] in _ABOUT or name == "PWD":
        return False
    if words[-1] in _SECRET_LAST or compiled(_PASSWORD).fullmatch(words[-1]):
        return True
    if not _NOT_SECRET.isdisjoint(words) or compiled(_OTHER_KEY).search(" ".join(words)):
        return False
    return any(map(compiled(_SECRET_WORD).fullmatch, words))


def is_secret(name: str, value: str) -> bool:
    """Whether the name says so, and the value is no flag, count, path or reference."""
    if not is_secret_name(name) or not value or value.lower() in _FLAGS or is_reference(value):
        return False
    if compiled(r"[\d.]{1,7}").fullmatch(value):
        return bool(compiled(rf"{_PASSWORD}|secret|key|token").fullmatch(words_of(name)[-1]))
    if compiled(_PASSWORD).fullmatch(words_of(name)[-1]) and value.count("/") < 2:
        return True
    return not compiled(_PATH).fullmatch(value) or looks_random(value)


def is_reference(value: str) -> bool:
    return bool(compiled(_REFERENCE).fullmatch(value))


def is_placeholder(value: str) -> bool:
    return is_reference(value) or bool(compiled(_PLACEHOLDER).fullmatch(value))


def is_distinctive(value: str) -> bool:
    """Whether it can be masked wherever it appears without shredding ordinary text."""
    return (
        len(value) >= MIN_DISTINCTIVE_CHARS
        and len(set(value)) > 3
        and not compiled(r"[A-Za-z][a-z_-]{,12}|[A-Z_]{,13}|\d{,11}").fullmatch(value)
        and not is_placeholder(value)
    )


def looks_random(value: str) -> bool:
    """Random text keeps switching between digits, capitals and small letters. Words do not."""
    value = value[:200]
    if len(value) < 16 or compiled(r"[A-Z0-9]*_[A-Z0-9_]*=?|\w{8}(-\w{4}){3}-\w{12}").fullmatch(
        value
    ):
        return False  # Too short to tell, a variable's name, or a UUID.
    if compiled(r"(?i)(?=.*\d)(?=.*[a-f])[0-9a-f]{24,}").fullmatch(value):
        return True
    switches = compiled(r"[a-z](?=[A-Z0-9])|\d(?=[A-Za-z])|[A-Z](?=\d|[A-Z][a-z])").findall(value)
    return len(switches) >= max(5, min(len(value) / 5, 12))
