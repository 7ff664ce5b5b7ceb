//! Runs libFuzzer on the target that `FUZZ_TARGET` names.
#![no_main]

use std::sync::LazyLock;

use thingstead_fuzz::{TARGETS, Target};

static CHOSEN: LazyLock<Target> = LazyLock::new(|| {
    let wanted = std::env::var("FUZZ_TARGET").unwrap_or_default();
    TARGETS
        .iter()
        .find(|(name, _)| *name == wanted)
        .expect("FUZZ_TARGET names a folder of tools/fuzz/cases")
        .1
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| CHOSEN(input));
