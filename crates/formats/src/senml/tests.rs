use ciborium::{Value as Cbor, cbor};
use serde_json::{Value, json};

use super::parse;

fn read(body: &[u8], is_cbor: bool, many_things: bool) -> Value {
    let now = jiff::Timestamp::constant(1_800_000_000, 0);
    let to_json = |measure: Result<super::Measure, series::InputError>| match measure {
        Ok(measure) => json!([
            measure.thing,
            measure.field,
            format!("{}", measure.at.as_millisecond()),
            measure.unit,
            measure.value
        ]),
        Err(error) => json!(error.location),
    };
    parse(body, is_cbor, many_things, now).map_or_else(
        |error| json!(error.to_string()),
        |all| all.into_iter().map(to_json).collect(),
    )
}

fn json(pack: Value) -> Value {
    read(pack.to_string().as_bytes(), false, false)
}

#[test]
fn base_fields_hold_until_they_are_set_again() {
    let pack = json!([
        {"bn": "pump7/", "bt": 1767225600.5, "bu": "A", "bv": 0.1},
        {"n": "load", "t": -10, "v": 0.2, "s": 7, "unknown": [1]},
        {"bt": 0, "n": "on", "t": -5, "u": "/", "vb": true},
    ]);
    let expected = json!([
        [null, "pump7/load", "1767225590500", "A", 0.3],
        [null, "pump7/load.sum", "1767225590500", "A·s", 7],
        [null, "pump7/on", "1799999995000", "/", true],
    ]);
    assert_eq!(json(pack), expected);
}

#[test]
fn with_many_things_the_base_name_is_the_thing() {
    let pack = br#"[{"n": "a/b/t", "v": 1}, {"n": "t", "v": 1}, {"bn": "urn:dev:1:", "n": "t", "v": 2}, {"v": 3}]"#;
    let now = "1800000000000";
    let expected = json!([["a/b", "t", now, null, 1], {"index": 1}, ["urn:dev:1", "t", now, null, 2], ["urn:dev:1", "value", now, null, 3]]);
    assert_eq!(read(pack, false, true), expected);
}

#[test]
fn a_bad_record_fails_alone_but_a_bad_version_or_label_fails_the_pack() {
    let bad = json!([{"n": "a"}, {"n": "a", "v": 1, "vs": "x"}, {"n": "a b", "v": 1}, {"n": "a", "v": "1"}, {"n": "a", "v": 1, "t": 1e15}]);
    assert_eq!(
        json(bad),
        Value::from_iter((0..5).map(|index| json!({"index": index})))
    );
    for (pack, label) in [
        (json!([{"bver": 11}]), "bver"),
        (json!([{}, {"bver": 5}]), "bver"),
        (json!([{"x_": 1}]), "x_"),
    ] {
        assert!(json(pack).as_str().unwrap().contains(label));
    }
}

#[test]
fn cbor_has_every_kind_of_number_and_bytes() {
    let decimal = Cbor::Tag(4, Box::new(cbor!([-2, 2315]).unwrap()));
    let pack = cbor!([
        {-2 => "d:", -3 => 1767225600.0, 0 => "half", 2 => 1.5},
        {0 => "single", 2 => f64::from(21.3_f32)},
        {0 => "decimal", 1 => "Cel", 2 => decimal},
        {0 => "data", 8 => Cbor::Bytes(vec![0xfb, 0xff]), 99 => 1},
        {0 => "broken", 2 => f64::NAN},
    ]);
    let mut body = Vec::new();
    let at = "1767225600000";
    ciborium::into_writer(&pack.unwrap(), &mut body).unwrap();
    let expected = json!([
        [null, "d:half", at, null, 1.5], [null, "d:single", at, null, 21.3], [null, "d:decimal", at, "Cel", 23.15],
        [null, "d:data", at, null, "-_8"], {"index": 4},
    ]);
    assert_eq!(read(&body, true, false), expected);
    assert!(
        read(&body[..body.len() - 1], true, false)
            .as_str()
            .unwrap()
            .contains("CBOR")
    );
}

#[test]
fn a_base_name_that_is_only_a_scheme_is_not_the_thing() {
    let pack = br#"[{"bn": "urn:dev:ow:", "n": "28ff641e8016043c", "v": 1}, {"n": "28ff641e8016043d:t", "v": 2}]"#;
    let now = "1800000000000";
    let expected = json!([
        ["urn:dev:ow:28ff641e8016043c", "value", now, null, 1],
        ["urn:dev:ow:28ff641e8016043d", "t", now, null, 2]
    ]);
    assert_eq!(read(pack, false, true), expected);
}
