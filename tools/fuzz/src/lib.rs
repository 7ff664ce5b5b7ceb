//! For each parser, what must hold whatever its input. A target panics if that does not.
//!
//! `cases/TARGET` has the inputs that fuzzing starts from, and those that it once failed on.

mod pure;
mod served;

use jiff::Timestamp;

const NOW: Timestamp = Timestamp::constant(1_763_640_000, 0);

pub type Target = fn(&[u8]);

pub const TARGETS: [(&str, Target); 7] = [
    ("times", pure::times),
    ("files", pure::files),
    ("json", pure::json),
    ("senml", pure::senml),
    ("blocks", pure::blocks),
    ("influxql", served::influxql),
    ("cursors", served::cursors),
];

#[test]
fn every_kept_case_passes() {
    for (name, target) in TARGETS {
        let cases = Vec::from_iter(
            std::fs::read_dir(format!("{}/cases/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap(),
        );
        assert!(!cases.is_empty());
        for case in cases {
            let path = case.unwrap().path();
            println!("{}", path.display());
            target(&std::fs::read(path).unwrap());
        }
    }
}
