//! Fuzz targets. Each target passes arbitrary bytes to a parser, and panics if an invariant fails.
//!
//! `cases/TARGET` holds the inputs that fuzzing starts from, and regression cases.

mod clock;
mod parsers;
mod routes;

/// A function that checks one input.
pub type Target = fn(&[u8]);

/// Each target with its name, which is also the name of its folder in `cases`.
pub const TARGETS: [(&str, Target); 7] = [
    ("times", parsers::times),
    ("files", parsers::files),
    ("json", parsers::json),
    ("senml", parsers::senml),
    ("blocks", parsers::blocks),
    ("influxql", routes::influxql),
    ("cursors", routes::cursors),
];

#[test]
fn every_saved_case_passes() {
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
