"""What one command gets that others do not: leased secrets, and a proxy to its hosts."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from nava.adapters.sandbox import host
from nava.domain.sandbox import Confinement

if TYPE_CHECKING:
    import socket

    from nava.adapters.sandbox.proxy import Proxy


@contextmanager
def granted(
    confinement: Confinement, new_socket: "Callable[[], socket.socket] | None" = None
) -> "Iterator[tuple[dict[str, str], Proxy | None]]":
    """Around the start of a command, which then owns the proxy. Gives its variables too.

    `new_socket` makes a socket on the command's network, if that is not the machine's.
    """
    if not confinement.hosts:
        yield dict(confinement.env), None
        return
    from nava.adapters.sandbox.proxy import Proxy

    proxy = Proxy(confinement.hosts, new_socket() if new_socket else None)
    try:
        yield host.certificate_variables() | dict(confinement.env) | proxy.variables(), proxy
    except BaseException:
        proxy.close()
        raise
