"""Commands in Docker containers: no network, no privileges, and limits on what they use."""

import threading
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

from nava.adapters.sandbox.disguises import Disguise
from nava.adapters.sandbox.docker_container import IDLE, DockerContainer
from nava.adapters.sandbox.docker_engine import (
    Engine,
    connect,
    explained,
    problem,
    remove,
    seems_present,
)
from nava.adapters.sandbox.docker_mounts import Bind, Binds, DockerMounts
from nava.adapters.sandbox.host import UNATTENDED
from nava.adapters.sandbox.mounts import View
from nava.domain.errors import ToolError
from nava.domain.files import under
from nava.domain.interrupt import Interrupt
from nava.domain.sandbox import Command, Confinement, Container, Power
from nava.domain.settings import SandboxSettings

__all__ = ["Docker", "problem", "seems_present"]

OWNER_LABEL = "nava.owner"
MAX_PIDS = 1024
_ENV = UNATTENDED | {"HOME": "/tmp", "TMPDIR": "/tmp"}


class Docker:
    """It turns to the engine only when it is first used. `owner` is "HOME/RUN"."""

    name: str | None = "docker"

    def __init__(
        self,
        view: View,
        protected: Sequence[str],
        settings: SandboxSettings,
        interrupt: Interrupt,
        owner: str,
    ) -> None:
        self._view = view
        self._protected = protected
        self._settings = settings
        self._interrupt = interrupt
        self._owner = owner
        self._lock = threading.RLock()
        self._containers: list[DockerContainer] = []
        self._network: DockerContainer | None = None

    @cached_property
    def _engine(self) -> Engine:
        return connect()

    @cached_property
    def _mounts(self) -> DockerMounts:
        protected = [*self._protected, self._engine.socket]
        return DockerMounts(self._view, protected, self._settings.readable)

    def close(self) -> None:
        with self._lock:
            while self._containers:
                self._containers.pop().stop()
            if mounts := vars(self).pop("_mounts", None):
                mounts.close()
            if engine := vars(self).pop("_engine", None):
                engine.api.close()

    def lacks(self, confinement: Confinement) -> Sequence[Power]:
        return ("proxy",) if confinement.hosts else ()

    def start(self, command: str, confinement: Confinement, *, serving: bool = False) -> Command:
        if not (image := self._settings.docker.image):
            raise ToolError("The Docker sandbox needs an image. Set sandbox.docker.image.")
        with self._lock:
            if self._network and (self._network.ending or self._network.exited()):
                self._network = None
            if serving and not self._network:
                # An idle container holds a network with only a loopback, which later ones join.
                self._network = self._launch(image, {}, {}, Disguise({}, [], {}, {}), "none")
            shared = self._network and not self._interrupt.requested
            network = f"container:{self._network.identity}" if self._network and shared else "none"
            container = self._confined(image, confinement, network)
        try:
            return container.execute(command, last=True)
        except ToolError:
            container.stop()
            raise

    def create(self, image: str, confinement: Confinement) -> Container:
        with self._lock:
            return self._confined(image, confinement, "none")

    def purge(self, is_dead: Callable[[str], bool]) -> int:
        """Remove the containers that dead runs of this NAVA home left, and give their number."""
        api, home = self._engine.api, self._owner.partition("/")[0]
        with explained("Cannot list containers"):
            found = api.containers(all=True, filters={"label": OWNER_LABEL})
        owners = {container["Id"]: container["Labels"][OWNER_LABEL] for container in found}
        dead = [key for key, by in owners.items() if by.startswith(f"{home}/") and is_dead(by)]
        for identity in dead:
            remove(api, identity)
        return len(dead)

    def _confined(self, image: str, confinement: Confinement, network: str) -> DockerContainer:
        with explained("Cannot prepare a container's files"):
            binds, disguise = self._mounts.binds(confinement)
        return self._launch(image, binds, confinement.env, disguise, network)

    def _launch(
        self, image: str, binds: Binds, env: Mapping[str, str], disguise: Disguise, network: str
    ) -> DockerContainer:
        api = self._engine.api
        with explained(f"Cannot start a container of {image!r}"):
            identity = self._created(image, binds, network)
            # The engine would make a volume's mount point, as root, among the user's files.
            for volume in api.inspect_container(identity)["Config"].get("Volumes") or ():
                if volume not in binds and under(volume, binds):
                    remove(api, identity)
                    raise ToolError(f"The image {image!r} has a volume in the way, at {volume}.")
            container = DockerContainer(api, identity, env, disguise, self._interrupt)
        self._containers = [*(c for c in self._containers if not c.exited()), container]
        return container

    def _created(self, image: str, binds: Binds, network: str) -> str:
        from docker.errors import APIError, ImageNotFound

        try:
            config = self._config(image, binds, network)
            made = self._engine.api.create_container_from_config(config)  # type: ignore[no-untyped-call]
            return str(made["Id"])
        except ImageNotFound:
            raise ToolError(
                f"There is no image {image!r} on this machine, and NAVA never pulls one. "
                "The user can fetch it with `docker pull`."
            ) from None
        except APIError as error:
            if "source path does not exist" not in str(error.explanation):
                raise
            # As when its socket is forwarded from elsewhere: our scratch folder is only here.
            raise ToolError(
                f"The Docker engine does not see this machine's files: {error.explanation}"
            ) from error

    def _config(self, image: str, binds: Binds, network: str) -> dict[str, object]:
        """In the engine's own terms. The SDK's would add the user's proxies to the environment."""
        limits, memory = self._settings.docker, self._settings.docker.memory_mb * 1024 * 1024
        return {
            "Image": image,
            "Entrypoint": ["/bin/sh", "-c", IDLE],
            "Healthcheck": {"Test": ["NONE"]},
            "User": self._engine.user,
            "WorkingDir": str(self._view.seen),
            "Env": [f"{name}={value}" for name, value in _ENV.items()],
            "Labels": {OWNER_LABEL: self._owner},
            "OpenStdin": True,
            "StdinOnce": True,
            "HostConfig": {
                "AutoRemove": True,
                "Init": False,
                "LogConfig": {"Type": "none"},
                "Mounts": [_mount(path, bind) for path, bind in binds.items()],
                "ReadonlyRootfs": True,
                "NetworkMode": network,
                "UsernsMode": "host",  # Remapped, the user could not write their own files.
                "CapDrop": ["ALL"],
                "SecurityOpt": ["no-new-privileges"],
                "NanoCpus": int(min(limits.cpus, self._engine.cpus) * 1e9),
                "Memory": memory,
                "MemorySwap": memory,
                "PidsLimit": MAX_PIDS,
            },
        }


def _mount(path: str, bind: Bind) -> dict[str, object]:
    # An engine before version 25 would leave the mounts below a read-only one writable.
    return {
        "Type": "bind",
        "Source": bind.source,
        "Target": path,
        "ReadOnly": not bind.writable,
        "BindOptions": {"NonRecursive": not bind.writable},
    }
