//! Keeps a public site from steering requests into the network that sitemend runs in.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use sitemend_base::address::is_loopback;
use url::{Host, Url};

/// How far inside an address lies. A site may lead to its own zone and to those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum NetworkZone {
    Public,
    /// This machine and private networks.
    Private,
    /// Link-local addresses, and the others at which clouds hand out a machine's credentials.
    LinkLocal,
}

impl NetworkZone {
    pub(crate) fn of(address: IpAddr) -> Self {
        match address {
            IpAddr::V4(address) => Self::of_v4(address),
            IpAddr::V6(address) => Self::of_v6(address),
        }
    }

    /// Returns the zone of a host that needs no lookup. Such a host never reaches a resolver.
    pub(crate) fn of_literal(url: &Url) -> Option<Self> {
        match url.host()? {
            Host::Ipv4(address) => Some(Self::of_v4(address)),
            Host::Ipv6(address) => Some(Self::of_v6(address)),
            Host::Domain(_) => is_loopback(url).then_some(Self::Private),
        }
    }

    fn of_v4(address: Ipv4Addr) -> Self {
        match address.octets() {
            [169, 254, ..] | [100, 100, 100, 200] | [168, 63, 129, 16] | [192, 0, 0, 192] => Self::LinkLocal,
            [0 | 10 | 127 | 224.., ..] | [172, 16..=31, ..] | [192, 168, ..] => Self::Private,
            [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18..=19, ..] => Self::Private,
            _ => Self::Public,
        }
    }

    fn of_v6(address: Ipv6Addr) -> Self {
        let inner = |high: u16, low: u16| Self::of_v4(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)));
        match address.segments() {
            // IPv4 inside IPv6: mapped, compatible, NAT64, 6to4, Teredo.
            [0, 0, 0, 0, 0, 0 | 0xffff, high, low] | [0x64, 0xff9b, 0, 0, 0, 0, high, low] => inner(high, low),
            [0x2002, high, low, ..] => inner(high, low),
            [0x2001, 0, .., high, low] => inner(!high, !low),
            [0xfe80..=0xfebf, ..] | [0xfd00, 0xec2, ..] => Self::LinkLocal,
            [0x2000..=0x3fff, ..] => Self::Public,
            _ => Self::Private,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn zone(host: &str) -> Option<NetworkZone> {
        NetworkZone::of_literal(&format!("http://{host}/").parse().unwrap())
    }

    #[test]
    fn every_spelling_of_an_inner_address_is_seen_through() {
        let private = "127.0.0.1 127.1 2130706433 0x7f.0.0.1 017700000001 0.0.0.0 localhost a.localhost 10.1.2.3 \
            172.16.0.1 172.31.255.255 192.168.1.1 100.64.0.1 224.0.0.1 255.255.255.255 [::1] [::] [fc00::1] \
            [fd12::1] [::ffff:10.0.0.1] [64:ff9b::a00:1] [2002:c0a8:101::] [ff02::1] [2001:0:1:2:3:4:80ff:fffe]";
        for host in private.split(' ') {
            assert_eq!(zone(host), Some(NetworkZone::Private), "{host}");
        }
        for host in ["169.254.0.7", "[fe80::1]", "[::ffff:169.254.0.7]"] {
            assert_eq!(zone(host), Some(NetworkZone::LinkLocal), "{host}");
        }
    }

    #[test]
    fn the_neighbours_of_private_ranges_are_public() {
        for host in "172.15.0.1 172.32.0.1 192.169.0.1 100.128.0.1 11.0.0.1 [2001:db8::1] [::ffff:11.0.0.1]".split(' ')
        {
            assert_eq!(zone(host), Some(NetworkZone::Public), "{host}");
        }
        assert_eq!(zone("example.com"), None);
    }
}
