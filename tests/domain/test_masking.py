import base64
import hashlib
import json
import random
import re
import string
import textwrap
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import nava
from nava.domain.errors import ToolError
from nava.domain.secrets import FILTERS, Masker, has_key_shape, has_mask

SALT = b"a salt for tests"
MASK = r"NAVA_MASKED_[A-Z0-9_]+?_[0-9a-f]{6}"


def noise(length, alphabet=string.ascii_letters + string.digits):
    return "".join(random.Random(length).choices(alphabet, k=length))


def starred(text):
    return re.sub(MASK, "*", text)


def pem():
    lines = textwrap.wrap(base64.b64encode(random.Random(1).randbytes(200)).decode(), 64)
    edge = "-----{} RSA PRIVATE" + " KEY-----"
    return [edge.format("BEGIN"), *lines, edge.format("END")]


KEYS = [
    prefix.replace(" ", "") + rest
    for prefix, rest in {
        "sk -ant-api03-": noise(93) + "AA",
        "sk -proj-": noise(60) + "_-" + noise(61),
        "sk -": noise(48),
        "AI za": noise(35),
        "ya 29.": noise(80),
        "gh p_": noise(36),
        "github _pat_": noise(22) + "_" + noise(59),
        "gl pat-": noise(20),
        "AK IA": noise(16, string.ascii_uppercase + "234567"),
        "xo xb-": "1234567890-1234567890123-" + noise(24),
        "sk _live_": noise(24),
        "hf _": noise(34),
        "npm _": noise(36),
        "pypi -AgEIcHlwaS5vcmc": noise(70),
        "gsk _": noise(52),
        "ey J": f"{noise(17)}.{noise(40)}.{noise(43)}",
    }.items()
]
ODD = 'p@ss/w0rd "é"+&?>>>~' + noise(9)


@pytest.fixture
def masker():
    return Masker(SALT)


@pytest.mark.parametrize("key", KEYS, ids=lambda key: key[:6])
@pytest.mark.parametrize("around", ["{}", 'k="{}",', "a\\n{} b", "x%3D{}&", "\x1b[K{}\x1b[m"])
def test_keys_are_known_by_their_shape(masker, key, around):
    assert has_key_shape(around.format(key))
    masked = masker.mask(around.format(key))
    assert starred(masked) == around.format("*")
    assert has_mask(masked) and not has_key_shape(masked)


@pytest.mark.parametrize(
    ("around", "value"),
    [
        ("postgres://app:{}@db:5432/x", "s3cr@t!"),
        ("redis://:{}@[::1]", "hunter2"),
        ("Authorization: Bearer {}", noise(30)),
        ('{{"authorization": "Basic {}"}}', base64.b64encode(b"ann:hello").decode()),
        ("curl -H 'Proxy-Authorization: token {}'", "abc123def456"),
        ("aws_secret_access_key = {}", noise(38) + "/+"),
    ],
)
def test_secrets_are_known_by_what_stands_before_them(masker, around, value):
    assert starred(masker.mask(around.format(value))) == around.format("*")


@pytest.mark.parametrize("joint", ["\n", "\r\n", "\\n", " ", '\\n"\n    "', "\nkey.pem:7:"])
def test_a_private_key_is_masked_line_by_line(masker, joint):
    lines = pem()
    if joint == " ":
        lines[-2] = lines[1]
    expected = [lines[0], *"*" * (len(lines) - 2), lines[-1]]
    assert starred(masker.mask(joint.join(lines))) == joint.join(expected)


def test_a_private_key_that_was_cut_short(masker):
    assert starred(masker.mask("\n".join([*pem()[:3], "done"]))) == f"{pem()[0]}\n*\n*\ndone"


def test_ordinary_text_is_left_alone(masker):
    digest = hashlib.sha512(b"x").digest()
    text = "\n".join(
        [
            f"sha512-{base64.b64encode(digest).decode()}",
            f"{digest.hex()[:40]} {uuid.UUID(int=7**40)}",
            'headers["Authorization"] = f"Bearer {token}"; authorization = request_headers.get()',
            "Authorization: Bearer YOUR_TOKEN_HERE; Authorization: Basic credentials",
            "postgres://user:password@host postgres://u:${PASS}@h http://h:80?to=a@b.test",
            f"sk-fading-circle-with-a-long-name task-{noise(40)} npm_config_ignore_scripts_always",
            f'if line == "{pem()[0]}": pass',
            *(path.read_text() for path in Path(nava.__file__).parent.rglob("*.py")),
        ]
    )
    assert masker.mask(text) == text


@pytest.mark.parametrize(
    "spell",
    [
        str,
        quote,
        quote_plus,
        lambda value: json.dumps(value)[1:-1],
        lambda value: json.dumps(value, ensure_ascii=False)[1:-1].replace("/", "\\/"),
        lambda value: value.encode().hex(),
        lambda value: value.encode().hex(" ").upper(),
        lambda value: base64.urlsafe_b64encode(value.encode()).decode(),
    ],
)
def test_a_known_value_in_its_other_forms(masker, spell):
    masker.learn("my key", ODD)
    assert re.fullmatch(r"< NAVA_MASKED_MY_KEY_[0-9a-f]{6} >", masker.mask(f"< {spell(ODD)} >"))


@given(st.text(string.printable[:94], min_size=9, max_size=90), st.integers(0, 80), st.booleans())
def test_base64_is_found_at_any_alignment_and_wrapping(value, before, windows):
    assume("NAVA_MASKED" not in value)  # A mask is no secret.
    masker = Masker(SALT)
    masker.learn("KEY", value)
    text = base64.encodebytes(b"\xf0" * before + value.encode() + b"\xf0" * 9).decode()
    text = text.replace("\n", "\r\n  ") if windows else text
    masked = masker.masked(text)
    left = re.sub(r"[\s*=]", "", starred(masked.text))
    assert len(left) <= (before + 9) * 4 / 3 + 3
    assert masked.text.count("\n") == text.count("\n")
    assert masked.restore(masked.text) == text


def test_a_short_value_is_masked_only_as_a_whole_word(masker):
    masker.learn("PIN", "pine")
    assert starred(masker.mask("pine, pineapple, cGluZQ==")) == "*, pineapple, *"


def test_a_mask_depends_on_the_value_and_the_salt_alone(masker):
    assert masker.mask(KEYS[0]) == Masker(SALT).mask(KEYS[0]) != Masker(b"other").mask(KEYS[0])
    assert masker.mask(KEYS[0]) != masker.mask(KEYS[0] + "x")


def test_a_value_found_by_shape_is_known_from_then_on(masker):
    password = noise(12)
    assert starred(masker.mask(f"{password} db://a:{password}@h")) == "* db://a:*@h"
    assert starred(masker.mask(password.encode().hex())) == "*"
    masker.mask("postgres://postgres:postgres@db")
    assert masker.mask("run postgres") == "run postgres"


def test_the_environment(masker):
    plain = {
        "SSH_AUTH_SOCK": "/tmp/ssh-a1B2c3/agent.17",
        "TOKENIZERS_PARALLELISM": "false",
        "PWD": "/home/ann/work",
        "GIT_AUTHOR_NAME": "Ann O'Nymous",
        "MAX_TOKENS": "4096",
        "TOKEN_URL": "https://id.example.test/v2",
        "GOOGLE_APPLICATION_CREDENTIALS": "/etc/app/sa.json",
        "KEYBOARD_LAYOUT": "de-latin1",
    }
    secret = {"MY_API_KEY": noise(20), "PGPASSWORD": "secret", "AWS_SECRET": "/" + noise(39)}
    masker.learn_environment({**plain, **secret, "DATABASE_URL": "db://u:tr0ub%40dor@h/db"})
    shown = "\n".join(f"{name}={value}" for name, value in plain.items())
    assert masker.mask(shown) == shown
    for name, value in secret.items():
        assert starred(masker.mask(f"{name}={value}")) == f"{name}=*"
    masker.learn_environment({"A_SECRET": "\u0436\u0443\u043a\u0438-\u0436\u0443\u043a\u0438"})
    assert starred(masker.mask("-".join(["\u0436\u0443\u043a\u0438"] * 2))) == "*"
    assert starred(masker.mask(f"secret tr0ub@dor {noise(20)}")) == "secret * *"


@pytest.mark.parametrize(
    ("kind", "found", "passed"),
    [
        ("email", "ann.b+c@mail.example.org", "git@example.org:a/b icon@2x.png react@18.2.0"),
        ("phone", "+44 20 7946 0958", "2027-01-03 1700000000 +12"),
        ("phone", "(202) 555-0143", "1.202.3"),
        ("card", "4111 1111 1111 1111", "4111 1111 1111 1112"),
        ("card", "378282246310005", "0.4111111111111111"),
        ("iban", "GB82 WEST 1234 5698 7654 32", "GB83 WEST 1234 5698 7654 32"),
        ("us_ssn", "078-05-1120", "000-05-1120"),
        ("ip", "203.0.113.9", "127.0.0.1 1.2.3.4.5 999.1.1.1"),
        ("ip", "2001:db8::8a2e:7334", "a[1000::2] 12:30:45"),
    ],
)
def test_filters(masker, kind, found, passed):
    assert starred(Masker(SALT, [kind]).mask(f"({found}), {passed}")) == f"(*), {passed}"
    assert masker.mask(found) == found


def test_the_users_own_patterns():
    masker = Masker(SALT, patterns={"staff id": r"E-\d+|", "word": r"[A-Z_]{11,}"})
    masked = masker.mask("ask E-1234")
    assert re.fullmatch("ask NAVA_MASKED_STAFF_ID_.{6}", masked)
    assert masker.mask(masked) == masked


PIECES = [*KEYS, *pem(), ODD, Masker(SALT).mask(KEYS[0]), "a@b.org", "\udc80", "\r\n", "\0", '"']
PIECES += ["NAVA_MASKED_", "_abc123", "KEY=", "x://u:", "@h", " ", "\n", "Authorization: Bearer "]
TEXTS = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=12).map("".join)


@given(TEXTS, st.sampled_from(["", ".env", "secrets.yaml", ".netrc"]))
def test_masking_is_reversible_and_idempotent(text, path):
    masker = Masker(SALT, FILTERS)
    masker.learn("odd_123456 masked", ODD)
    masked = masker.masked(text, path)
    assert ODD not in masked.text
    assert masked.restore(masked.text) == text
    assert masker.mask(masked.text) == masked.text


def test_an_edit_keeps_the_real_values(masker):
    masked = masker.masked(f"a={KEYS[0]}\nb={KEYS[1]}\n")
    first, second = masked.text.splitlines()
    assert masked.restore(f"{second}\nc='{first[2:]}'") == f"b={KEYS[1]}\nc='{KEYS[0]}'"


@pytest.mark.parametrize(
    "mangle",
    [
        lambda mask: mask[:-1],
        lambda mask: mask + "0",
        lambda mask: mask[5:],
        lambda mask: mask[:12],
        lambda mask: f"{mask[:8]}\n{mask[8:]}",
        lambda mask: mask.replace("_", "-"),
        lambda mask: Masker(SALT).mask(KEYS[1]),
        str.lower,
        str.upper,
    ],
)
def test_a_mask_is_never_saved_as_a_key(masker, mangle):
    masked = masker.masked(KEYS[0])
    with pytest.raises(ToolError, match="Read the file again"):
        masked.restore(f"KEY={mangle(masked.text)}")


def test_a_mask_that_was_really_in_the_file_stays_one(masker):
    mask = masker.mask(KEYS[0])
    masked = masker.masked(f"{mask} {KEYS[0]}")
    assert masked.restore(masked.text + "!") == f"{mask} {KEYS[0]}!"
    with pytest.raises(ToolError):
        masker.masked("").restore(mask)


def test_threads_learn_and_mask_at_once(masker):
    def work(number):
        value = noise(30 + number)
        masker.learn("KEY", value)
        return starred(masker.mask(f"{value} {KEYS[5]}{number}"))

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(work, range(600))) == {"* *"}
