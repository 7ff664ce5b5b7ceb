//! Recognises names that end in a MAC address or an EUI, which different tools spell in different ways.

use std::collections::BTreeSet;

use crate::Name;

/// Prefixes that only announce an address: none, `eui-` from The Things Stack, and `0x` from Zigbee.
const NOTATIONS: [&str; 3] = ["", "eui-", "0x"];
const SEPARATORS: [&str; 3] = ["", ":", "-"];

/// A name that ends in an address. Two names give equal values if they differ only in how they spell the address.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct HardwareAddress {
    /// The text before the address, in lower case. Empty if the name is only an address.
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

/// Text that two names share exactly if they are equal, or are spellings of one address.
pub fn normalized(name: &str) -> String {
    match HardwareAddress::parse(name) {
        // A name has no `#`, so no other name gives this text.
        Some(address) => format!("{}#{}", address.prefix, address.octets.concat()),
        None => name.to_owned(),
    }
}

/// Splits a name into the text before its address, and the address's octets in lower case.
fn split(name: &str) -> Option<(&str, Vec<String>)> {
    [8, 6].into_iter().find_map(|count| {
        SEPARATORS
            .into_iter()
            .find_map(|separator| split_octets(name, count, separator))
    })
}

/// Like [`split`], for an address of `count` octets with `separator` between them.
fn split_octets<'a>(
    name: &'a str,
    count: usize,
    separator: &str,
) -> Option<(&'a str, Vec<String>)> {
    let stride = 2 + separator.len();
    let start = name.len().checked_sub(count * stride - separator.len())?;
    let (prefix, address) = name.split_at_checked(start)?;
    let octet = |index: usize| {
        let digits = address.get(index * stride..index * stride + 2)?;
        let is_hex = digits.bytes().all(|digit| digit.is_ascii_hexdigit());
        is_hex.then(|| digits.to_ascii_lowercase())
    };
    let octets: Vec<String> = (0..count).map(octet).collect::<Option<_>>()?;
    let starts_a_word =
        prefix == "0x" || !prefix.ends_with(|last: char| last.is_ascii_alphanumeric());
    let has_separators = octets.join(separator).eq_ignore_ascii_case(address);
    (starts_a_word && has_separators).then_some((prefix, octets))
}

/// The spellings of the name with its address, or the whole name, in upper and in lower case. Empty without an address.
pub fn in_either_case(name: &Name) -> BTreeSet<Name> {
    let Some((prefix, _)) = split(name) else {
        return BTreeSet::new();
    };
    let address = &name[prefix.len()..];
    valid_names([
        format!("{prefix}{}", address.to_ascii_uppercase()),
        format!("{prefix}{}", address.to_ascii_lowercase()),
        name.to_ascii_uppercase(),
        name.to_ascii_lowercase(),
    ])
}

/// If the name is only an address, its spellings in each common notation and in either case. Otherwise empty.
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
    valid_names(separated.into_iter().chain(prefixed).flat_map(either_case))
}

fn valid_names(texts: impl IntoIterator<Item = String>) -> BTreeSet<Name> {
    texts
        .into_iter()
        .filter_map(|text| text.parse().ok())
        .collect()
}
