"""A network that leads nowhere but to the bridge."""

from dataclasses import dataclass, field

_OWN_LOOPBACK = "127.0.0.1,localhost,::1"


@dataclass(frozen=True, slots=True)
class ClosedNetwork:
    """Each command gets a network namespace, in which the bridge listens on these ports of 127.0.0.1."""

    receiver: str
    """The name of the abstract socket to which the listening sockets are sent."""
    ticket: str = field(repr=False)
    proxy_port: int
    forwarded_ports: tuple[int, ...] = ()

    def variables(self) -> dict[str, str]:
        """Return the variables that send programs to the proxy. Loopback is the namespace's own."""
        proxy = f"http://127.0.0.1:{self.proxy_port}"
        upper = {"HTTP_PROXY": proxy, "HTTPS_PROXY": proxy, "ALL_PROXY": proxy, "NO_PROXY": _OWN_LOOPBACK}
        lower = {name.lower(): value for name, value in upper.items()}
        return {**upper, **lower, "NODE_USE_ENV_PROXY": "1", "SIDEKICKS_NETWORK": "closed"}
