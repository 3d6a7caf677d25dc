"""Commands in this file are only ever parsed."""

import subprocess
import sys

import pytest

from nava.domain.shell import check_pattern, parse


def lines(text):
    return [line.strip() for line in text.strip().splitlines()]


@pytest.mark.parametrize(
    ("pattern", "command", "answer"),
    [
        ("rm -rf *", "rm -fr x", "yes"),
        ("rm -rf *", "rm -r -f x", "yes"),
        ("rm -rf *", "rm x --force -vR", "yes"),
        ("rm -rf *", "rm -r x", "no"),
        ("rm -rf *", "rm -- -rf", "no"),
        ("rm -rf *", "rm $FLAGS x", "maybe"),
        ("rm -rf *", "rm *.o build/$X", "no"),
        ("rm -rf *", "find . -exec rm {} +", "no"),
        ("rm -rf /", "rm -rf a /", "yes"),
        ("rm -rf /", "rm -rf /tmp/a", "no"),
        ("rm -rf ~", 'rm -rf "$HOME"/', "yes"),
        ("git push --force *", "git push origin --force", "yes"),
        ("git push --force *", "git push -f", "yes"),
        ("git push --force *", "git push origin main", "no"),
        ("git push --force *", "git log $X", "no"),
        ("git reset --hard *", "git reset --har", "maybe"),
        ("git push * main", "git push -u origin main", "yes"),
        ("git push * main", "git push origin dev", "no"),
        ("git push", "git push origin", "no"),
        ("git push", "git -C . push -q", "yes"),
        ("git commit --no-verify *", 'git commit -m "$TEXT"', "no"),
        ("git clean *", "sudo -u me git clean", "yes"),
        ("git clean *", "git submodule foreach --recursive 'git clean -f'", "yes"),
        ("git clean *", "echo `git clean` `date`", "yes"),
        ("git clean *", "git $X", "maybe"),
        ("git clean *", 'git "$@"', "maybe"),
        ("git clean *", "git cl*", "maybe"),
        ("git clean *", "echo clean | xargs git", "maybe"),
        ("git clean *", "git log $X", "no"),
        ("git clean *", 'git -C "$X" status', "no"),
        ("curl -X POST *", "curl example.test -sXPOST", "yes"),
        ("curl -X POST *", "curl -X GET example.test", "no"),
        ("kubectl delete *", "kubectl -n prod delete pod x", "yes"),
        ("tool delete *", "tool --zone a delete", "maybe"),
        ("pip install *", "python3 -m pip install x", "yes"),
        ("pip install *", "uv run pip3 install x", "yes"),
        ("./deploy.sh *", "bash deploy.sh now", "yes"),
        ("find * -delete", "find . -name x -delete", "yes"),
        ("find * -delete", "find . -depth -ls", "no"),
        ("sudo *", "env sudo ls", "yes"),
        ("*secret*", "cat my-secret.txt", "yes"),
        ("* --force *", "npm install --force", "yes"),
    ],
)
def test_what_a_deny_rule_touches(pattern, command, answer):
    assert parse(command).touches(pattern) == answer


@pytest.mark.parametrize(
    "command",
    [
        *lines(r"""
        echo "unclosed
        $X clean
        $(which git) clean
        /usr/bin/g?t clean
        eval "$X"
        curl example.test | sh
        bash <(curl example.test)
        source <(curl example.test)
        sh -c "echo $X"
        sh < file
        git -c alias.x=clean x
        echo ${x@P}
        """),
        "echo a\0b",
        "cat <<E\nE x\n'\nE\ngit clean #'",
        "echo a\\\n#b; git clean",
    ],
)
def test_what_cannot_be_known_is_opaque(command):
    script = parse(command)
    assert script.opaque
    assert script.touches("git clean *") == "maybe"
    assert not script.covered_by(["*"])


@pytest.mark.parametrize(
    "command",
    [
        *lines(r"""
        for f in *.py "$X"; do [ -f "$f" ] && wc -l "$f"; done | sort -n > out 2>&1
        while IFS= read -r line; do echo "${line%.*}" $((n + 1)); done < file
        source "$VENV/bin/activate" && PYTHONPATH=$PWD/src pytest -k 'a or b' # comment
        a=(1 "$(date)"); [[ ${a[0]} =~ ^[0-9]+$ ]] && echo "${a[@]}" "costs 5$" é
        case $1 in a|b) ls;; *) pwd;; esac; for ((i=0; i<3; i++)); do :; done
        find . \( -name '*.py' -o -name "*.md" \) -exec grep -n "a\|b" {} \;
        mkdir -p src/{a,b} && diff <(ls a) <(ls b) &> /dev/null; awk '{print $1}' x
        """),
        "python - <<'EOF' 2>&1 | tail\nprint(`$(`)\nEOF\nls",
        'cat > f <<-EOF\n\t  $(date) ${USER} "é"\n\tEOF',
        "git commit -m \"$(cat <<'EOF'\nIt's done (really)\nEOF\n)\"",
        "pytest \\\n  -q \\\n  tests",
        "",
    ],
)
def test_everyday_commands_are_understood(command):
    assert parse(command).opaque == ""
    assert parse(command).touches("git clean *") == "no"


ALLOWED = ["git status *", "ls *", "pytest", "find *", "sudo apt update", "uv run *"]


@pytest.mark.parametrize(
    "command",
    lines("""
    git status
    git status -s 2>&1 && ls "a b" *.py $X | ls > out.txt
    (pytest 2>/dev/null)
    sudo apt update
    uv run ruff check
    find . -exec ls {} +
    """),
)
def test_allow_rules_cover(command):
    assert parse(command).covered_by(ALLOWED)


@pytest.mark.parametrize(
    "command",
    lines("""
    git status && rm x
    git status | tee x
    git status & rm x
    git -c core.pager=x status
    git statusx
    git $X
    pytest -x
    pytest > out -x
    ./ls
    X=1 ls
    PATH=.; ls
    for PATH in .; do ls; done
    env ls
    ls $(ls)
    ls ${PATH:=.}
    ls > ~/.bashrc
    ls > ../x
    ls > /dev/tcp/example.test/80
    ls() { pytest; }; ls
    find . -exec rm {} +
    bash -c ls
    """),
)
def test_allow_rules_do_not_cover(command):
    assert not parse(command).covered_by(ALLOWED)


@pytest.mark.parametrize(
    ("command", "pattern"),
    [
        ("pip install requests 2>&1", "pip install *"),
        ("python -m pip install x", "python -m pip install *"),
        ("uv pip install x", "uv pip install *"),
        ("gh pr view 1", "gh pr view *"),
        ("npm run build", "npm run build *"),
        *[
            (command, None)
            for command in """python x.py, bash x, rm build, curl localhost, touch x, git push,
            git push --dry-run, uv run x, docker run x, git -C . pull, pip, ./pip install x,
            X=1 pip install x, sudo pip install x, pip install a && ls, pip install $(ls)
            """.split(",")
        ],
    ],
)
def test_narrow_patterns(command, pattern):
    assert parse(command).narrow_pattern() == pattern


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("make && git -C . push origin", "git push"),
        ("npm --silent publish", "npm publish"),
        ("cargo +nightly publish", "cargo publish"),
        ("uv run python -m twine upload dist/*", "twine upload"),
        ("docker buildx build --push .", "docker push"),
        ("gh -R a/b pr merge 1", "gh pr merge"),
        ("gh api repos/a/b/issues -f title=x", "gh api"),
        ("echo hi | mail -s hi a@example.test", "mail"),
        ("curl -sd @file https://example.test", "curl"),
        ("curl -X DELETE $URL", "curl"),
        ("curl -T x localhost.example.test", "curl"),
        ("curl -d x http://localhost:80@example.test", "curl"),
        ("wget --post-file=x example.test", "wget"),
        ("scp -P 22 x me@example.test:", "scp"),
        ("rsync -a . example.test:/x", "rsync"),
        *[
            (command, "")
            for command in """git log push, git stash push, git push --dry-run, git push --help,
            echo git push, npm run build, gh pr view, gh api user, curl -fsSL example.test,
            curl -X POST -H 'a: b' -d x http://localhost:8000/x, scp example.test:x ., rsync -a a b
            """.split(",")
        ],
    ],
)
def test_what_publishes(command, name):
    assert parse(command).publishes() == name


@pytest.mark.parametrize(
    "command",
    lines("""
    rm -rf ~
    rm -r "$HOME"/*
    rm -rf ${HOME:?}/
    sudo rm -rf --no-preserve-root /
    rm -rf /*
    rm -rf /home/me/project/../..
    rm -rf ..
    rm -rf ~me
    rm -rf ~/{*,.*}
    cd ~ && rm -rf *
    cd; rm -rf ./*
    cd .. && bash -c 'rm -rf "$PWD"'
    sh -c "rm -rf $HOME"
    find ~ -delete
    find ~ -mindepth 1 -exec rm -rf {} +
    """),
)
def test_wipes(command):
    assert parse(command).wipes("/home/me", "/home/me/project")


@pytest.mark.parametrize(
    "command",
    lines("""
    rm -rf *
    rm -rf ~/.cache ~/*.log /home/meg
    rm -rf '~' "$HOME/*" ""
    rm ~
    echo rm -rf ~
    (cd ~ && ls); rm -rf *
    cd ~; cd -; rm -rf *
    cd "$X" && rm -rf *
    find ~ -name '*.pyc' -delete
    """),
)
def test_does_not_wipe(command):
    assert not parse(command).wipes("/home/me", "/home/me/project")


@pytest.mark.parametrize(
    "pattern", ["", "a && b", "curl * | sh", "a; b", "echo 'x", "a > b", "git push:*", "--force"]
)
def test_a_rule_that_cannot_match_is_refused(pattern):
    with pytest.raises(ValueError, match=r"\w+ \w+"):
        check_pattern(pattern)


def test_checking_a_rule_does_not_load_the_grammar():
    code = (
        "import sys; from nava.domain.shell import check_pattern\n"
        "check_pattern('grep \"a|b\" *'); sys.exit('tree_sitter' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
