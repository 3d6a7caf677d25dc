"""Issuing, checking and revoking the tokens of one workspace's servers."""

import os
import time

from nava.app.wiring import Wiring
from nava.domain import events as e
from nava.domain.errors import UsageError
from nava.domain.files import portable
from nava.domain.tokens import BadToken, Grant, Terms, Token
from nava.ledger.keys import local_key
from nava.projections.tokens import Tokens


class TokenDesk:
    def __init__(self, nava: Wiring) -> None:
        self._nava, self._workspace = nava, portable(nava.workspace.as_posix())
        self._tokens = Tokens(nava._ledger)
        self._key = local_key(nava._ledger.keys_folder, "tokens")

    def issue(self, name: str, terms: Terms, by: str) -> Token:
        self._nava._checked(self._nava.workspace)
        token = Token.issued(self._key, os.urandom(6).hex(), terms)
        token.text()  # Fail before it is recorded, if it is too long.
        self._nava._record(
            e.TokenIssued(id=token.id, name=name, workspace=self._workspace, by=by, **dict(terms))
        )
        return token

    def all(self) -> list[tuple[e.TokenIssued, str]]:
        """Those of every workspace, oldest first, each with its state."""
        issued = self._tokens.caught_up().issued.values()
        return [(each, self._state(each.id, each.expires)) for each in issued]

    def revoke(self, prefix: str, by: str) -> e.TokenIssued:
        found = [each for each, _ in self.all() if each.id.startswith(prefix or " ")]
        if len(found) != 1:
            raise UsageError("That is not one id of those that `nava token list` shows.")
        if found[0].id not in self._tokens.revoked:
            self._nava._record(e.TokenRevoked(id=found[0].id, by=by))
        return found[0]

    def admit(self, text: str) -> Grant:
        """Raises BadToken."""
        if not (token := Token.parse(text)).signed_with(self._key):
            raise BadToken("The token was changed, or was issued with another NAVA_HOME.")
        grant = token.grant()
        if why := self.lapsed(grant):
            raise BadToken(why)
        return grant

    def lapsed(self, grant: Grant) -> str:
        """Why it is not good here and now, if it is not."""
        if (issued := self._tokens.caught_up().issued.get(grant.id)) is None:
            return "The ledger has no record of the token."
        if issued.workspace != self._workspace:
            return "The token is for another workspace."
        state = self._state(grant.id, grant.expires)
        return "" if state == "active" else f"The token is {state}."

    def _state(self, id: str, expires: int) -> str:
        if id in self._tokens.revoked:
            return "revoked"
        return "active" if time.time() < expires else "expired"
