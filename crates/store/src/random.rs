//! Randomness that nobody can guess.

/// 64 random bits as hex: the identity of an entity, a version or a lease.
pub fn random_id() -> String {
    random_hex::<8>()
}

pub fn random_hex<const BYTES: usize>() -> String {
    hex::encode(random_bytes::<BYTES>())
}

pub fn random_bytes<const BYTES: usize>() -> [u8; BYTES] {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).expect("the operating system provides random bytes");
    bytes
}
