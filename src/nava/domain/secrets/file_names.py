"""Which files hold secrets, by name alone."""

from nava.domain.secrets.spans import compiled

MAX_SECRET_FILE_BYTES = 1024 * 1024  # The most that is read of one, to learn its values.

# Every name that _SECRET takes has one of these starts or extensions: most names stop there.
_STARTS = (".", "id_", "_netrc", "secret", "credentials", "service", "client_secret", "ssh_host_")
_EXTENSIONS = frozenset("env pem key p8 ppk tfvars tfstate secret secrets".split())
_DATA = frozenset("json yaml yml toml ini conf bak backup old orig local".split())
_SECRET = r"""(?sx)
    (?: \.env(?:rc)?(?:[._-].*)? | \.dev\.vars(?:\..*)? | \.flaskenv
      | .*\.(?:env|pem|key|p8|ppk|tfvars|tfstate|secrets?)(?:\.(?:json|local))?
      | id_(?:rsa|dsa|ecdsa|ed25519)(?:[_-][^.]*)? | ssh_host_\w+_key
      | [._]netrc | \.(?:npmrc|pypirc|pgpass|htpasswd|git-credentials|vault-token|s3cfg|my\.cnf)
      | \.?credentials | pgpass\.conf
      | (?:.*[._-])?(?:secrets?|credentials)(?:\.(?!schema)\w+)?\.(?:json|ya?ml|toml|ini)
      | (?:service[_-]?account|client_secret).*\.json
    ) (?:~|\.(?:bak|backup|old|orig))?
"""
_SAMPLE = r"(?:^|[._-])(?:example|sample|template|tmpl|tpl|dist)(?:\.\w+)?$"
_VENDORED = r"(?:^|/)(?:node_modules|site-packages|dist-packages)/"


def is_secret_file(path: str) -> bool:
    name = path.rpartition("/")[2].lower()
    extension = name.rpartition(".")[2]
    if not (extension in _EXTENSIONS or extension in _DATA or name.startswith(_STARTS)):
        return False
    return bool(
        compiled(_SECRET).fullmatch(name)
        and not compiled(_SAMPLE).search(name)
        and not compiled(_VENDORED).search(path)
    )
