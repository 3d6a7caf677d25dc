import base64
import json
import random
import re
import subprocess

import pytest
import yaml

from nava.domain.secrets import Masker, is_secret_file
from tests.domain.test_masking import SALT, noise, pem, starred

RANDOM = noise(32)
CERTIFICATE = base64.encodebytes(random.Random(2).randbytes(150)).decode()

# Each secret stands between « and ».
FILES = [
    (".env", "DEBUG=true\nPORT=8080\nHOST=localhost\nDB_PASSWORD=«dev»\nMODE=dev"),
    (".env", "\ufeffAPI_KEY=«one two»\r\nexport TOKEN = '«a#b»' # why\r\nPASS=«a#b» # c\r\n"),
    (".env", 'SECRET="«a\\"b»"\nKEY=\nNEXT=1\nKEY2=""\nPIN=«1234»\nPASSWORD=«#1»\n'),
    (".env", 'KEY="«one»\n«two»"\nA=1\nB_KEY=«"open»\nC_KEY="«shut»"\n'),
    (".env", "# OLD_TOKEN=«abc»\n# Token: ask the team\nPASSWORD='«it'\\''s»'\n"),
    (".env", "TOKEN_TTL=60\nMAX_TOKENS=9\nKEY=${OTHER}\nSSL_KEY=./a.pem\nUSE_AUTH=false\n"),
    (".env", "MODEL=Meta-Llama-3.1-8B-Instruct-Q4_K_M\nE2E_S3_B2C_K8S_URL=a\nSORT_KEY=id\n"),
    (".env", f"ODD=«{RANDOM}»\nB=«aB3$kL9!mN2@pQ7#»\nURL=https://h.test/hook/«{noise(24)}»\n"),
    (".env", "URL=db://u:«pass/word»@h:1/x\nDSN=Server=h;Password=«dev»;Port=1\n"),
    (".env", f"ID=123e4567-e89b-12d3-a456-426614174000\nCOMMIT={noise(40, 'abcdef0123')}\n"),
    (".env", 'CONF="{\\"password\\": \\"«dev»\\", \\"port\\": 1}"\n'),
    ("secrets.json", '{"db":{"password":"«x»","port":1},"apiKeys":["«a»", "«b»"],"token":null}'),
    ("secrets.json", '{\n "auth": {\n  "user": "ann",\n  "clientSecret": "«a b»"\n }\n}'),
    ("secrets.yaml", "auth:\n  host: h\n  password: «a b»\nkey: |\n  «a: b»\n\n  «c»\nz: 1\n"),
    ("secrets.yaml", "tokens:\n- «a»\n- '«b»'\nuser: ann\npassword:\n  «dev»\n"),
    ("secrets.yaml", "password: !vault |\n  «abc»\nkey: &k «dev»\npass: «/x9»\n"),
    (".env", f"KEY_ROTATION_INTERVAL=24h\nDB_HOST=a.{noise(18)}.test\nPASS=/run/secrets/db\n"),
    ("secrets.toml", "[db]\npassword = '''«dev»'''\nhost = 'h'\n"),
    ("a.tfvars", 'region = "eu-west-1"\nkey = <<EOT\n«abc»\nEOT\n'),
    (".pypirc", "[pypi]\nusername = __token__\npassword = «dev»\n"),
    (".npmrc", "//r.test/:_authToken=«abc»\nalways-auth=true\n_auth=«YTpi»\n"),
    (".netrc", 'machine a login b password «c»\nmachine d\n  password "«e f»"\n'),
    (".pgpass", "h:5432:*:ann:«a\\:b»\r\n"),
    ("master.key", "«abcdef»\n"),
    ("a.pem", "\n".join([pem()[0], *(f"«{line}»" for line in pem()[1:-1]), pem()[-1]])),
    ("a.pem", f"-----BEGIN CERTIFICATE-----\n{CERTIFICATE}-----END CERTIFICATE-----\n"),
]


@pytest.mark.parametrize(("path", "marked"), FILES, ids=range(len(FILES)))
def test_just_the_secrets_of_a_file_are_masked(path, marked):
    text, masker = re.sub("[«»]", "", marked), Masker(SALT)
    masked = masker.masked(text, path)
    assert starred(masked.text) == re.sub("«.*?»", "*", marked)
    assert masked.restore(masked.text) == text
    assert masker.masked(masked.text, path).text == masked.text


def test_what_a_file_holds_is_masked_elsewhere_unless_it_is_too_plain():
    masker = Masker(SALT)
    masker.learn_file(".env", f'A={RANDOM}\nDB_PASSWORD=dev\nTOKEN="tr0ub\\"4dor"\nHOST=db.test\n')
    seen = masker.mask(f'{RANDOM} tr0ub"4dor db.test npm run dev .env:2:DB_PASSWORD=dev')
    assert starred(seen) == "* * db.test npm run dev .env:2:DB_PASSWORD=*"


def test_a_line_of_a_private_key_is_known_alone():
    masker = Masker(SALT)
    masker.learn_file("service-account.json", json.dumps({"private_key": "\n".join(pem())}))
    assert starred(masker.mask(f"grep: {pem()[2]}")) == "grep: *"


def test_a_masked_copy_still_parses():
    masker, value = Masker(SALT), "a b$'c\"\n" + RANDOM
    settings = {"port": 1, "password": value}
    for path, dump, load in [
        ("secrets.json", json.dumps, json.loads),
        ("secrets.yaml", yaml.safe_dump, yaml.safe_load),
    ]:
        loaded = load(masker.masked(dump(settings), path).text)
        assert loaded["port"] == 1 and set(starred(loaded["password"])) <= set("*\n ")
    script = masker.masked("PORT=1\nexport KEY='a b;c'\n", ".env").text + 'echo "$PORT $KEY"'
    assert starred(subprocess.check_output(["sh", "-c", script], text=True)) == "1 *\n"


def test_secret_files_by_name():
    secret = """.env a/.env.local prod.env .envrc .ENV .env~ tls.pem a/b.key id_rsa id_ed25519_work
        .netrc .npmrc .pypirc .pgpass .aws/credentials credentials.json secrets.yaml secrets.toml
        config/secrets.prod.yml service-account-1.json a.tfvars a.auto.tfvars.json a.pem.bak
        .git-credentials app-secrets.json""".split()
    plain = """.env.example .env.local.sample .env.template example.env secrets.example.yaml
        node_modules/a/.env .venv/lib/site-packages/certifi/cacert.pem id_rsa.pub secrets.py
        credentials.ts env environment.yml package.json .env/bin/python .gitignore key""".split()
    assert [path for path in secret + plain if is_secret_file(path)] == secret


def test_json_stays_valid_when_the_secret_is_a_number():
    text = '{"pin": 1234, "old": {"pin": "1234"}}'
    masked = Masker(SALT).masked(text, "secrets.json")
    assert json.loads(starred(masked.text)) == {"pin": "*", "old": {"pin": "*"}}
    assert masked.restore(masked.text) == text
