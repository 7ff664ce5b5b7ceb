//! AWS's partitions: groups of Regions that have their own host names and certificate authorities.

/// The DNS suffix of each partition, by how its Regions' names start. A test compares this with the SDK's list.
const DNS_SUFFIXES: [(&str, &str); 6] = [
    ("cn-", "amazonaws.com.cn"),
    ("eusc-", "amazonaws.eu"),
    ("us-iso-", "c2s.ic.gov"),
    ("us-isob-", "sc2s.sgov.gov"),
    ("eu-isoe-", "cloud.adc-e.uk"),
    ("us-isof-", "csp.hci.ic.gov"),
];
/// That of the commercial Regions and of GovCloud.
pub(super) const STANDARD_DNS_SUFFIX: &str = "amazonaws.com";

/// What the names of the Region's hosts end in.
pub fn dns_suffix(region: &str) -> &'static str {
    let partition = DNS_SUFFIXES
        .iter()
        .find(|(start, _)| region.starts_with(start));
    partition.map_or(STANDARD_DNS_SUFFIX, |(_, suffix)| suffix)
}

/// Where AWS serves `service`, such as `lambda`, in the Region.
pub fn service_url(service: &str, region: &str) -> String {
    format!("https://{service}.{region}.{}", dns_suffix(region))
}
