//! Names that end in a MAC address or an EUI, which every tool spells in a way of its own.

use std::collections::BTreeSet;

use store::Name;

/// Prefixes that only say that an address follows: The Things Stack's, and Zigbee's.
const NOTATIONS: [&str; 3] = ["", "eui-", "0x"];
const SEPARATORS: [&str; 3] = ["", ":", "-"];

/// Two names give equal values if they differ only in how they spell the address.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct HardwareAddress {
    /// In lower case. Empty if the name is only an address.
    prefix: String,
    /// Six or eight pairs of hex digits, in lower case.
    octets: Vec<String>,
}

impl HardwareAddress {
    pub fn parse(name: &str) -> Option<Self> {
        let (prefix, octets) = split(name)?;
        let prefix = Some(prefix.to_ascii_lowercase())
            .filter(|prefix| !NOTATIONS.contains(&prefix.as_str()));
        Some(Self {
            prefix: prefix.unwrap_or_default(),
            octets,
        })
    }

    /// Whether two names are spellings of one address.
    pub fn is_same(one: &str, other: &str) -> bool {
        Self::parse(one).is_some_and(|address| Some(address) == Self::parse(other))
    }
}

/// The text before the address, and the address's octets in lower case.
fn split(name: &str) -> Option<(&str, Vec<String>)> {
    let with_layout = |count: usize, separator: &str| {
        let stride = 2 + separator.len();
        let start = name.len().checked_sub(count * stride - separator.len())?;
        let (prefix, address) = name.split_at_checked(start)?;
        let octet = |index: usize| {
            let digits = address.get(index * stride..index * stride + 2)?;
            digits
                .bytes()
                .all(|digit| digit.is_ascii_hexdigit())
                .then(|| digits.to_ascii_lowercase())
        };
        let octets: Vec<String> = (0..count).map(octet).collect::<Option<_>>()?;
        let stands_apart =
            prefix == "0x" || !prefix.ends_with(|last: char| last.is_ascii_alphanumeric());
        (stands_apart && octets.join(separator).eq_ignore_ascii_case(address))
            .then_some((prefix, octets))
    };
    [8, 6].into_iter().find_map(|count| {
        SEPARATORS
            .into_iter()
            .find_map(|separator| with_layout(count, separator))
    })
}

fn names(texts: impl IntoIterator<Item = String>) -> BTreeSet<Name> {
    texts
        .into_iter()
        .filter_map(|text| text.parse().ok())
        .collect()
}

/// The name with its address in upper and in lower case. Empty if it has no address.
pub fn in_either_case(name: &Name) -> BTreeSet<Name> {
    let Some((prefix, _)) = split(name) else {
        return BTreeSet::new();
    };
    let address = &name[prefix.len()..];
    names([
        format!("{prefix}{}", address.to_ascii_uppercase()),
        format!("{prefix}{}", address.to_ascii_lowercase()),
        name.to_ascii_uppercase(),
        name.to_ascii_lowercase(),
    ])
}

/// A name that is only an address, in each common notation and in either case. Empty for any other name.
pub fn in_any_notation(name: &Name) -> BTreeSet<Name> {
    let Some(address) = HardwareAddress::parse(name).filter(|address| address.prefix.is_empty())
    else {
        return BTreeSet::new();
    };
    let separated = SEPARATORS.map(|separator| ("", address.octets.join(separator)));
    let prefixed = NOTATIONS.map(|notation| (notation, address.octets.concat()));
    let either_case = |(prefix, digits): (&str, String)| {
        [
            format!("{prefix}{digits}"),
            format!("{prefix}{}", digits.to_ascii_uppercase()),
        ]
    };
    names(separated.into_iter().chain(prefixed).flat_map(either_case))
}
