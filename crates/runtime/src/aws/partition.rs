//! AWS's partitions: groups of Regions that have their own host names and certificate authorities.

/// The prefix of the Region names and the DNS suffix of each partition that has its own suffix. A
/// test compares this list with the SDK's list.
const DNS_SUFFIXES: [(&str, &str); 6] = [
    ("cn-", "amazonaws.com.cn"),
    ("eusc-", "amazonaws.eu"),
    ("us-iso-", "c2s.ic.gov"),
    ("us-isob-", "sc2s.sgov.gov"),
    ("eu-isoe-", "cloud.adc-e.uk"),
    ("us-isof-", "csp.hci.ic.gov"),
];
/// The DNS suffix of the commercial Regions and of GovCloud.
pub(super) const STANDARD_DNS_SUFFIX: &str = "amazonaws.com";

/// The DNS suffix of the Region's host names, such as `amazonaws.com`.
pub fn dns_suffix(region: &str) -> &'static str {
    let partition = DNS_SUFFIXES
        .iter()
        .find(|(prefix, _)| region.starts_with(prefix));
    partition.map_or(STANDARD_DNS_SUFFIX, |(_, suffix)| suffix)
}

/// The URL of a service, such as `lambda`, in the Region.
pub fn service_url(service: &str, region: &str) -> String {
    format!("https://{service}.{region}.{}", dns_suffix(region))
}
