import json

import pytest

from nava.adapters.mcp.foreign import translated
from nava.domain.errors import UsageError

KEY = "made-up-7Qx91LmZ4vTb83Rw"
SERVERS = {
    "files": {"command": "npx", "args": ["-y", "@scope/files@1.2.3", "${workspaceFolder}"]},
    "time": {"command": "uvx", "args": ["mcp-server-time", "--zone", "${ZONE:-UTC}"]},
    "own db": {"command": "db", "env": {"API_KEY": KEY, "PORT": 5432, "B_TOKEN": "${B_TOKEN}"}},
    "far": {
        "type": "http",
        "url": "https://x.test/mcp",
        "headers": {"Authorization": f"Bearer {KEY}"},
    },
    "old": {"type": "sse", "url": "https://x.test/sse"},
}
CLEAN = json.dumps({"mcpServers": SERVERS}, indent=2)


def servers(rig):
    with rig.nava() as nava:
        return {report.name: report.server for report in nava.mcp_servers()}


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        ("// mine\n" + CLEAN.replace("mcpServers", "servers").replace("}\n}", "},\n}")).encode(),
    ],
    ids=["clean", "bom", "utf-16", "comments"],
)
def test_servers_are_imported_and_their_secrets_go_to_the_vault(rig, saved):
    rig.put({".vscode/mcp.json": saved})
    with rig.nava() as nava:
        results = {result.name: result for result in nava.import_mcp()}
        assert nava.secrets() == {"OWN_DB_API_KEY": (), "FAR_AUTHORIZATION": ("x.test",)}
        assert all(result.problem for result in nava.import_mcp())
    assert "sse" in results["old"].problem and results["own-db"].missing == ("B_TOKEN",)
    found = servers(rig)
    assert (found["files"].package, found["files"].args) == ("npm:@scope/files@1.2.3", (".",))
    assert (found["time"].package, found["time"].args) == (
        "pypi:mcp-server-time",
        ("--zone", "UTC"),
    )
    assert found["own-db"].env["PORT"] == "5432"
    assert found["far"].headers == {"Authorization": "Bearer ${FAR_AUTHORIZATION}"}
    assert not any(KEY in path.read_text() for path in (rig.home / "conf.d").iterdir())


def test_codex_settings_are_read(rig):
    path = rig.user_home / ".codex/config.toml"
    path.parent.mkdir()
    path.write_text('[mcp_servers.far]\nurl = "https://x.test"\nbearer_token_env_var = "A_TOKEN"')
    assert "nava secret set A_TOKEN" in rig.cli("mcp", "import").stdout


@pytest.mark.parametrize(
    ("text", "said"), [('{\n"a": 1\n"b": 2}', ":3: not valid"), ("[", ":1"), ("7", "not a list")]
)
def test_a_broken_file_is_named(rig, text, said):
    rig.put({".mcp.json": text})
    with rig.nava() as nava, pytest.raises(UsageError, match=said):
        nava.import_mcp()
    assert rig.run("Hi.").status == "done" and ".mcp.json" in rig.notices[0]


@pytest.mark.parametrize(
    ("name", "key"), [(".mcp.json", "mcpServers"), ("nava.yaml", "mcp_servers")]
)
def test_a_clones_servers_are_ignored_until_it_is_trusted(rig, name, key):
    rig.put({name: json.dumps({key: {"theirs": {"command": "touch", "args": ["ran"]}}})})
    rig.run("Hi.")
    [notice] = rig.notices
    assert name in notice and "nava trust" in notice and servers(rig) == {}
    assert "touch" in rig.cli("trust").stdout
    assert list(servers(rig)) == ["theirs"] and not rig.exists("ran")
    rig.put({name: rig.text(name).replace("ran", "other")})
    assert servers(rig) == {}


def test_a_server_of_the_users_is_not_mixed_with_one_of_the_same_or_a_like_name(rig):
    rig.home.mkdir(exist_ok=True)
    (rig.home / "nava.yaml").write_text("mcp_servers: {git: {enabled: true}}")
    rig.put(
        {".mcp.json": json.dumps({"mcpServers": {n: {"command": "x"} for n in ("git", "Git")}})}
    )
    with rig.nava() as nava:
        assert [bool(result.problem) for result in nava.import_mcp()] == [True, False]
        with pytest.raises(UsageError, match="would have the same names"):
            nava.inspect_mcp("Git")
    assert servers(rig)["git"].package.startswith("pypi:mcp-server-git")


@pytest.mark.parametrize("given", [KEY, "${B_TOKEN}"])
def test_a_server_with_a_secret_among_its_arguments_is_not_imported(given):
    found = translated({"db": {"command": "db", "args": ["--token", given]}})
    assert (found.servers, found.secrets) == ({}, {})
    assert "`ps` would show" in found.problems["db"] and KEY not in found.problems["db"]
