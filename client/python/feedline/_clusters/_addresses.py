"""Which of this host's addresses a job's other hosts can reach."""

import contextlib
import fcntl
import ipaddress
import os
import socket
import struct
from collections.abc import Iterator

from .. import _options
from ._group import Group

LOOPBACK = "127.0.0.1"
_SIOCGIFADDR = 0x8915


def is_loopback(host: str) -> bool:
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def _interfaces() -> Iterator[tuple[str, str]]:
    """Those that have an IPv4 address, with it."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        for _, name in socket.if_nameindex():
            with contextlib.suppress(OSError):
                answer = fcntl.ioctl(probe, _SIOCGIFADDR, struct.pack("40s", name.encode()))
                yield name, socket.inet_ntoa(answer[20:24])


def _towards(host: str) -> Iterator[str]:
    """Connecting a datagram socket sends nothing, but chooses the route."""
    with contextlib.suppress(OSError):
        for family, kind, _, _, address in socket.getaddrinfo(host, 1, type=socket.SOCK_DGRAM):
            with contextlib.suppress(OSError), socket.socket(family, kind) as probe:
                probe.connect(address)
                if "%" not in (own := probe.getsockname()[0]) and not own.startswith("fe80:"):
                    yield own


def _candidates(master: str | None) -> Iterator[str]:
    yield from _towards(master) if master else ()
    yield from _towards(socket.gethostname())
    # Many hosts call themselves 127.0.1.1, so neither name may have led anywhere.
    prefixes = tuple(os.environ.get("NCCL_SOCKET_IFNAME", "").lstrip("=").split(","))
    interfaces = sorted(_interfaces(), key=lambda interface: not interface[0].startswith(prefixes))
    yield from (address for _, address in interfaces)


def for_job(group: Group) -> str:
    """Loopback, if the job is known to be on one host."""
    master = group.host or os.environ.get("MASTER_ADDR")
    if _options.environment_count("LOCAL_WORLD_SIZE") >= group.size:
        return LOOPBACK
    if chosen := dict(_interfaces()).get(os.environ.get("GLOO_SOCKET_IFNAME", "").partition(",")[0]):
        return chosen
    if master and is_loopback(master) and "LOCAL_WORLD_SIZE" not in os.environ:
        return LOOPBACK
    return next((address for address in _candidates(master) if not is_loopback(address)), LOOPBACK)
