use std::path::Path;

use crate::find_problems;
use crate::rules::MAX_SHARED_LINES;
use crate::sources::Sources;

#[test]
fn the_workspace_follows_every_rule() {
    let sources = Sources::read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")).unwrap();
    assert!(
        sources
            .crate_roots()
            .contains(&Path::new("shared/src/lib.rs"))
    );
    let problems = find_problems(&sources).unwrap();
    assert!(problems.is_empty(), "\n{}", problems.join("\n"));
}

/// The problems in a made-up package with these files.
fn problems(files: &[(&str, &str)]) -> Vec<String> {
    let mut sources = Sources::default();
    for (path, text) in [("Cargo.toml", "")].iter().chain(files) {
        sources.files.insert(path.into(), text.to_string());
    }
    find_problems(&sources).unwrap()
}

/// The first line of each problem.
fn headings(files: &[(&str, &str)]) -> Vec<String> {
    problems(files)
        .iter()
        .map(|problem| problem.lines().next().unwrap().to_owned())
        .collect()
}

/// Whether `b` closes a loop with a module `a` that imports from `b`.
fn closes_loop(b: &str) -> bool {
    let root = "mod a; mod b; pub use a::A as Renamed; pub use a::*; pub use std::fmt::Debug;";
    let a = "use crate::b::B; pub struct A; pub fn make() {} #[macro_export] macro_rules! shout { () => {} }";
    !problems(&[("src/lib.rs", root), ("src/a.rs", a), ("src/b.rs", b)]).is_empty()
}

#[test]
fn a_loop_is_reported_with_the_imports_that_form_it() {
    let found = problems(&[
        ("src/lib.rs", "mod a; mod b; mod c; mod outside;"),
        (
            "src/a.rs",
            "use crate::{b::B, outside::Outside}; pub struct A(B);",
        ),
        ("src/b.rs", "\nuse super::c::C; pub struct B;"),
        (
            "src/c.rs",
            "pub struct C;\n\nfn make() { crate::a::A::new(); }",
        ),
        ("src/outside.rs", "pub struct Outside;"),
    ]);
    let expected = "\
import loop: src/a.rs, src/b.rs, src/c.rs
  src/a.rs -> src/b.rs
      src/a.rs:1: crate::b::B
  src/b.rs -> src/c.rs
      src/b.rs:2: super::c::C
  src/c.rs -> src/a.rs
      src/c.rs:3: crate::a::A::new";
    assert_eq!(found, [expected]);
}

#[test]
fn every_way_to_name_an_item_is_an_import() {
    for code in [
        "use crate::a::A;",
        "use crate::a::*;",
        "use crate::Renamed;",
        "use crate::make;",
        "use crate::a::DefinedByMacro;",
        "use crate::a::{self as other}; fn f() { other::make() }",
        "use super::*; fn f() { make() }",
        "fn f() { use super::a::A; }",
        "fn f(_: Vec<self::super::a::A>) {}",
        "fn f() { vec![0..crate::a::make()]; }",
        "fn f() { crate::shout!(); }",
        "#[serde(default = \"crate::a::make\")] struct S;",
        "mod inline { use super::super::a::A; }",
        "pub use crate::a::A; fn f(_: A) {}",
    ] {
        assert!(closes_loop(code), "{code}");
    }
}

#[test]
fn reexports_tests_and_other_crates_are_not_imports() {
    for code in [
        "pub use crate::a::A;",
        "pub use crate::a::make; fn f(make: u8) -> u8 { make }",
        "pub use crate::a::make; fn f() { dbg!(x.make()); }",
        "#[cfg(test)] mod tests { use crate::a::A; }",
        "use crate::Debug;",
        "use other_crate::a::A;",
        "/// See [`crate::a::A`].\nstruct S;",
    ] {
        assert!(!closes_loop(code), "{code}");
    }
}

#[test]
fn a_child_may_import_from_its_parent_only_if_the_parent_does_not_use_the_child() {
    let with_parent = |parent| {
        headings(&[
            ("src/lib.rs", parent),
            ("src/run.rs", "use super::Options; pub fn run() {}"),
        ])
    };
    assert!(with_parent("mod run; pub use run::run; struct Options;").is_empty());
    for parent in [
        "mod run; struct Options; fn f() { run::run() }",
        "mod run; pub use run::run; fn f() { run() }",
    ] {
        assert_eq!(with_parent(parent), ["import loop: src/lib.rs, src/run.rs"]);
    }
}

#[test]
fn a_folder_is_one_module_among_its_siblings() {
    let found = headings(&[
        ("src/main.rs", "mod a; mod b;"),
        ("src/a/mod.rs", "pub mod high; pub mod low;"),
        ("src/a/high.rs", "use crate::b::B;"),
        ("src/a/low.rs", "pub struct Low;"),
        ("src/b.rs", "use crate::a::low::Low; pub struct B;"),
    ]);
    assert_eq!(found, ["import loop: src/a/, src/b.rs"]);
}

#[test]
fn a_loop_is_found_inside_a_folder_of_an_integration_test() {
    let found = headings(&[
        ("tests/api/main.rs", "mod a;"),
        (
            "tests/api/a.rs",
            "mod x; mod y; pub use x::X; pub use y::Y;",
        ),
        ("tests/api/a/x.rs", "use super::Y; pub struct X;"),
        ("tests/api/a/y.rs", "use super::X; pub struct Y;"),
    ]);
    assert_eq!(found, ["import loop: tests/api/a/x.rs, tests/api/a/y.rs"]);
}

#[test]
fn a_let_may_unpack_a_result_but_not_a_tuple_literal() {
    let count = |body: &str| problems(&[("src/lib.rs", &format!("fn f() {{ {body} }}"))]).len();
    assert_eq!(count("let (a, b) = (1, 2);"), 1);
    assert_eq!(count("let (a, b): (u8, u8) = (1, 2);"), 1);
    assert_eq!(count("let (Some(a), Some(b)) = (x, y) else { return };"), 1);
    assert_eq!(count("run! { let (a, b) = (1, 2); }"), 1);
    assert_eq!(
        count("let (a, b) = pair(1, 2); let pair = (1, 2); let (a, b) = (x, y).into();"),
        0
    );
}

#[test]
fn a_library_with_a_unit_test_may_not_turn_its_tests_off() {
    let count = |manifest: &str, path: &str, code: &str| {
        problems(&[("a/Cargo.toml", manifest), (path, code)]).len()
    };
    let off = "[lib]\ntest = false";
    assert_eq!(count(off, "a/src/lib.rs", "#[test] fn t() {}"), 1);
    assert_eq!(
        count(off, "a/src/lib.rs", "#[tokio::test] async fn t() {}"),
        1
    );
    assert_eq!(count(off, "a/src/lib.rs", "fn f() {}"), 0);
    assert_eq!(count(off, "a/tests/api.rs", "#[test] fn t() {}"), 0);
    assert_eq!(
        count(
            "[lib]\ndoctest = false",
            "a/src/lib.rs",
            "#[test] fn t() {}"
        ),
        0
    );
}

#[test]
fn the_shared_crate_has_a_size_limit() {
    let full = "\n".repeat(MAX_SHARED_LINES);
    assert!(problems(&[("shared/src/a.rs", &full), ("cli/src/b.rs", "\n")]).is_empty());
    assert_eq!(
        problems(&[("shared/src/a.rs", &full), ("shared/src/b.rs", "\n")]).len(),
        1
    );
}
