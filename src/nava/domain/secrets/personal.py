"""Kinds of personal data that a user may choose to mask."""

from collections.abc import Callable, Iterator
from string import ascii_uppercase

from nava.domain.secrets.spans import Span, compiled


def _passes_luhn(text: str) -> bool:
    digits = [int(char) for char in reversed(text) if char.isdigit()]
    total = sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])
    return 13 <= len(digits) <= 19 and total % 10 == 0


def _is_iban(text: str) -> bool:
    code = text.replace(" ", "")
    numbers = {ord(letter): str(number) for number, letter in enumerate(ascii_uppercase, 10)}
    return 15 <= len(code) <= 34 and int((code[4:] + code[:4]).translate(numbers)) % 97 == 1


def _is_phone(text: str) -> bool:
    return 9 <= sum(map(str.isdigit, text)) <= 15


def _is_address(text: str) -> bool:
    """Loopback tells nothing about anyone, and `a[1::2]` is a slice."""
    from ipaddress import ip_address

    try:
        address = ip_address(text)
    except ValueError:
        return False
    return not (address.is_loopback or address.is_unspecified) and (
        address.version == 4 or bool(compiled(r"[23fF]\w{3}:").match(text))
    )


_KINDS: dict[str, tuple[str, Callable[[str], bool]]] = {
    "email": (
        r"(?:(?<![\w.%+\\-])|(?<=\\[nrt]))(?!git@)[\w.%+-]{1,64}+@"
        r"(?:[A-Za-z0-9-]{1,63}+\.){1,8}(?!png|jpg|svg)[A-Za-z]{2,24}\b",
        bool,
    ),
    "phone": (
        r"(?<![\w.+-])(?:\+[1-9]\d{0,14}+(?:[ .-]?\(\d{1,4}\))?(?:[ .-]?\d{1,10}+){0,5}"
        r"|(?:1[ .-])?(?:\([2-9]\d\d\) ?|[2-9]\d\d[.-])\d{3}[.-]\d{4})(?![\w-])",
        _is_phone,
    ),
    "card": (
        r"(?<![\w.-])[2-6]\d{3}(?:\d{9,15}|([ -])\d{4,6}\1\d{4,5}(?:\1\d{1,4}){0,2})(?![\w-])",
        _passes_luhn,
    ),
    "iban": (
        r"\b[A-Z]{2}\d\d(?:[A-Z0-9]{11,30}|(?: [A-Z0-9]{4}){2,7}(?: [A-Z0-9]{1,3})?)\b",
        _is_iban,
    ),
    "us_ssn": (r"(?<![\w-])(?!000|666|9)\d{3}-(?!00)\d\d-(?!0000)\d{4}(?![\w-])", bool),
    "ip": (
        r"(?<![\w.])(?:\d{1,3}(?:\.\d{1,3}){3}(?!\w|\.\d)"
        r"|[0-9a-fA-F]{4}(?::[0-9a-fA-F]{0,4}){2,7}(?!\w))",
        _is_address,
    ),
}
FILTERS = tuple(_KINDS)


def personal_data(kind: str, text: str) -> Iterator[Span]:
    pattern, is_valid = _KINDS[kind]
    for found in compiled(pattern).finditer(text):
        value = found[0]
        while value and not is_valid(value):
            value = value.rpartition(" ")[0]  # The last group may be the next word: an expiry date.
        if value:
            yield found.start(), found.start() + len(value), kind
