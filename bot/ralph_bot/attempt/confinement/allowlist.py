"""Decides which hosts and addresses a confined process may reach. It touches no network."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from ralph_bot.config.hosts import HOST_NAME, WEB_PORTS, is_address, is_localhost, join_host, matches_any, split_host

_PRIVATE = tuple(map(ip_network, ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7")))
# The ranges for documentation and benchmarks. VPN clients and transparent proxies map public names into them.
_STAND_INS = tuple(map(ip_network, ("198.18.0.0/15", "192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24")))
# The metadata services of Azure, Alibaba Cloud and AWS, which lie outside the link-local range.
_METADATA = tuple(map(ip_network, ("168.63.129.16/32", "100.100.100.200/32", "fd00:ec2::/32")))
# These carry an IPv4 address inside an IPv6 one: compatible, mapped, NAT64, Teredo and 6to4.
_EMBEDDING = tuple(map(ip_network, ("::/96", "::ffff:0:0/96", "64:ff9b::/32", "2001::/32", "2002::/16")))


@dataclass(frozen=True)
class Destination:
    host: str
    port: int

    @classmethod
    def parse(cls, text: str, default_port: int) -> "Destination":
        """Read a URL, or a host with an optional port. Raises ValueError."""
        host, port = split_host(text)
        if not (is_address(host) or HOST_NAME.fullmatch(host)):
            raise ValueError(f"{text!r} names no host.")
        return cls(host, port or default_port)

    def __str__(self) -> str:
        """Return the item of `allowed_hosts` that allows it."""
        return join_host(self.host, None if self.port in WEB_PORTS else self.port)

    def matches(self, patterns: Iterable[str]) -> bool:
        return matches_any(self.host, self.port, patterns)


@dataclass(frozen=True)
class Allowlist:
    # Hosts that Ralph allows by itself. They must have public addresses.
    built_in: Collection[str] = ()
    # Hosts from `allowed_hosts` and from the machine's settings.
    configured: Collection[str] = ()
    # The addresses that /etc/hosts gives to names, and those of this machine's own interfaces.
    pinned: Mapping[str, Collection[str]] = field(default_factory=dict)
    own_addresses: Collection[str] = ()
    # Hosts that are not listed are allowed too, if their addresses are public.
    any_public_host: bool = False

    def allows(self, destination: Destination) -> bool:
        return self.lists(destination) or (self.any_public_host and not is_localhost(destination.host))

    def lists(self, destination: Destination) -> bool:
        return destination.matches((*self.built_in, *self.configured))

    def allows_address(self, destination: Destination, address: str) -> bool:
        """Return whether an allowed name may lead to this address. Whoever owns a name chooses its addresses."""
        if not (self.allows(destination) and is_address(address)):
            return False
        found = ip_address(address)
        is_named = destination.matches(pattern for pattern in self.configured if not pattern.startswith("*"))
        if is_address(destination.host) and is_named:
            return found == ip_address(destination.host)
        if self.lists(destination) and address in self.pinned.get(destination.host, ()) and not found.is_unspecified:
            return True
        if address in self.own_addresses or _is_in(found, (*_METADATA, *_EMBEDDING)):
            return False
        if _is_in(found, _PRIVATE):
            return is_named
        is_public = found.is_global or _is_in(found, _STAND_INS)
        return is_public and not (found.is_multicast or (found.version == 6 and found.is_site_local))


def _is_in(address: IPv4Address | IPv6Address, networks: Iterable[IPv4Network | IPv6Network]) -> bool:
    return any(address in network for network in networks)
