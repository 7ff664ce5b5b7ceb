//! Cryptographically secure random values, from the operating system.

/// Returns 64 random bits in hex, to identify an entity, a version or a lease.
pub fn random_id() -> String {
    random_hex::<8>()
}

/// Returns `BYTES` random bytes in hex, which is twice as many characters.
pub fn random_hex<const BYTES: usize>() -> String {
    hex::encode(random_bytes::<BYTES>())
}

pub fn random_bytes<const BYTES: usize>() -> [u8; BYTES] {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).expect("the operating system provides random bytes");
    bytes
}
