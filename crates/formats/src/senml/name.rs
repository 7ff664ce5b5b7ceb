//! Finds the device within a SenML name, for packs whose base name does not identify it.

/// Splits a name into the thing and the field. The field is empty if the whole name identifies the
/// device. `None` if the name includes no device.
pub(super) fn split(name: &str) -> Option<(&str, &str)> {
    if let Some(identifier_start) = urn_identifier_start(name) {
        let (scheme, rest) = name.split_at(identifier_start);
        // RFC 9039 puts `_` between a device's address and one of its components.
        let has_components = ["urn:dev:ow:", "urn:dev:mac:"]
            .iter()
            .any(|known| scheme.eq_ignore_ascii_case(known));
        let separator = rest
            .rfind(['/', ':'])
            .or(rest.find('_').filter(|_| has_components));
        if separator.is_none() || !ends_in_identifier(name) {
            let thing_end = separator.map_or(name.len(), |index| identifier_start + index);
            return Some((
                &name[..thing_end],
                name.get(thing_end + 1..).unwrap_or_default(),
            ));
        }
    }
    if ends_in_identifier(name) {
        Some((name, ""))
    } else {
        name.rsplit_once(['/', ':'])
    }
}

/// Whether a base name is only a scheme such as `urn:dev:ow:`, so that the device's identifier
/// comes after it in `full_name`.
pub(super) fn is_only_a_scheme(base_name: &str, full_name: &str) -> bool {
    urn_identifier_start(base_name) == Some(base_name.len())
        && split(full_name).is_some_and(|(thing, _)| ends_in_identifier(thing))
}

/// The length of `urn:dev:TYPE:`, or of `urn:NAMESPACE:` in any other URN.
fn urn_identifier_start(name: &str) -> Option<usize> {
    let lower = name.to_ascii_lowercase();
    let colons = if lower.starts_with("urn:dev:") { 3 } else { 2 };
    let (last_colon, _) = lower.match_indices(':').nth(colons - 1)?;
    lower.starts_with("urn:").then_some(last_colon + 1)
}

/// Whether the name ends in a serial number, a UUID or a network address, none of which names a
/// quantity.
fn ends_in_identifier(name: &str) -> bool {
    let is_hex = |text: &str| text.bytes().all(|byte| byte.is_ascii_hexdigit());
    let segment = name.rsplit('/').next().unwrap_or_default();
    let last = segment
        .rsplit(':')
        .next()
        .unwrap_or_default()
        .replace('-', "");
    let octets = segment
        .rsplit(':')
        .take_while(|part| part.len() == 2 && is_hex(part))
        .count();
    (last.len() >= 12 && is_hex(&last))
        || [6, 8].contains(&octets)
        || segment.parse::<std::net::Ipv6Addr>().is_ok()
}

#[test]
fn a_device_identifier_is_never_the_field() {
    for (name, thing, field) in [
        (
            "urn:dev:ow:10e2073a01080063",
            "urn:dev:ow:10e2073a01080063",
            "",
        ),
        (
            "urn:dev:ow:10e2073a01080063:temp",
            "urn:dev:ow:10e2073a01080063",
            "temp",
        ),
        (
            "urn:dev:ow:10e2073a01080063_humidity",
            "urn:dev:ow:10e2073a01080063",
            "humidity",
        ),
        ("urn:dev:org:32473-pump_7", "urn:dev:org:32473-pump_7", ""),
        ("urn:imei:4901542", "urn:imei:4901542", ""),
        (
            "urn:dev:mac:00:24:be:80:4f:f1",
            "urn:dev:mac:00:24:be:80:4f:f1",
            "",
        ),
        ("00:24:be:80:4f:f1/temp", "00:24:be:80:4f:f1", "temp"),
        ("bus/28ff641e8016043c", "bus/28ff641e8016043c", ""),
        ("2001:db8::2", "2001:db8::2", ""),
        ("hall/3303/0/5700", "hall/3303/0", "5700"),
    ] {
        assert_eq!(split(name), Some((thing, field)), "{name}");
    }
    assert_eq!(split("temp"), None);
}
