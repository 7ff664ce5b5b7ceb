use serde_json::{Value, json};

use super::*;

fn read_with(text: &[u8], naming: &PointMapping) -> Vec<Value> {
    let to_json = |point: Result<Point, series::InputError>| match point {
        Ok(point) => json!([point.device.name, point.fields]),
        Err(error) => json!(error.location),
    };
    parse(text, naming, TimestampUnit::Auto)
        .unwrap()
        .into_iter()
        .map(to_json)
        .collect()
}

fn read(text: &str) -> Value {
    read_with(text.as_bytes(), &PointMapping::default()).into()
}

#[test]
fn every_kind_of_value_and_escape_is_read() {
    let line = r#"cold\ room,site=a\,b,id=7 temp=-3.5,fans=2i,n=18446744073709551615u,open=f,note="a \"b\" \\" 1"#;
    let fields = json!({
        r"cold room.temp{site=a\,b}": -3.5, r"cold room.fans{site=a\,b}": 2, r"cold room.open{site=a\,b}": false,
        r"cold room.n{site=a\,b}": u64::MAX, r"cold room.note{site=a\,b}": r#"a "b" \"#,
    });
    assert_eq!(read(line), json!([["7", fields]]));
    assert_eq!(
        read(r#"m a=.5,b=-.5,c=1.,d=1.e2,s=".5""#),
        json!([["m", {"m.a": 0.5, "m.b": -0.5, "m.c": 1, "m.d": 100, "m.s": ".5"}]])
    );
    assert_eq!(read(r"m,host=\\nas\share v=1")[0][0], r"\\nas\share");
    assert_eq!(read("m,host=a\\\nb v=1")[0][0], "a\\\nb");
}

#[test]
fn strings_can_span_lines_and_a_broken_line_fails_alone() {
    let text = "# it's \"a note\\\n\r\n  a s=\"x\nb v=9\n\" 1\r\nb s=\"open\nc s=\"shut\" \r\nd v=1\\\ne v=NaN\nf,t=1,t=2 v=1\ng v=1e200\nh v=2";
    let expected = json!([
        ["a", {"a.s": "x\nb v=9\n"}], {"line": 6}, ["c", {"c.s": "shut"}],
        {"line": 8}, {"line": 9}, {"line": 10}, {"line": 11}, ["h", {"h.v": 2}],
    ]);
    assert_eq!(read(text), expected);
    assert_eq!(
        read("a s=\"x\nb v=9\n\" soon\nc v=1"),
        json!([{"line": 1}, ["c", {"c.v": 1}]])
    );
    assert_eq!(
        read_with(b"a s=\"\xb0C\"\nb v=1", &PointMapping::default()),
        [json!({"line": 1}), json!(["b", {"b.v": 1}])]
    );
}

#[test]
fn the_thing_comes_from_the_key_then_the_chosen_tag_then_the_usual_tags() {
    let line = b"m,room=r,host=h,device_id=d,thing2=x v=1";
    let named = |naming| read_with(line, &naming).remove(0);
    assert_eq!(
        named(PointMapping::default()),
        json!(["d", {"m.v{host=h,room=r,thing2=x}": 1}])
    );
    let by_room = PointMapping {
        thing_tag: Some("room".into()),
        ..PointMapping::default()
    };
    assert_eq!(
        named(by_room),
        json!(["r", {"m.v{device_id=d,host=h,thing2=x}": 1}])
    );
    let own = PointMapping {
        own_thing: Some("t".into()),
        ..PointMapping::default()
    };
    assert_eq!(
        named(own),
        json!(["t", {"m.v{device_id=d,host=h,room=r,thing2=x}": 1}])
    );
    assert_eq!(
        read("a v=1\na,host=a v=2"),
        json!([["a", {"a.v": 1}], ["a", {"a.v{host=a}": 2}]])
    );
}

#[test]
fn a_series_name_round_trips() {
    let mut random = fastrand::Rng::with_seed(6);
    let mut word = || {
        String::from_iter((0..random.usize(1..4)).map(|_| {
            random
                .choice(r"a.{},=\$é".chars().collect::<Vec<_>>())
                .unwrap()
        }))
    };
    for count in 0..3_000 {
        let parts = SeriesName {
            measurement: word(),
            field: word(),
            tags: (0..count % 3).map(|_| (word(), word())).collect(),
        };
        let name = parts.to_string();
        assert!(series::is_field_name(&name), "{name}");
        assert_eq!(SeriesName::of(&name), parts);
    }
    let reserved = SeriesName {
        measurement: "domain".into(),
        field: "thing".into(),
        tags: Tags::new(),
    };
    assert_eq!(reserved.to_string(), r"\domain.thing");
    for plain in ["temp", "a.", ".a", "a.b{", "a.b{y=1,x=2}", "a{x=1}"] {
        assert_eq!(
            SeriesName::of(plain),
            SeriesName {
                measurement: "metrics".into(),
                field: plain.into(),
                tags: Tags::new()
            }
        );
    }
}

#[test]
fn csv_is_not_detected_as_line_protocol() {
    assert!(is_lines(
        "# DDL\nCREATE DATABASE x WITH NAME autogen\n# DML\ncpu,host=a v=1 1\n"
    ));
    for other in [
        "time,a b=1\n2025-01-01,1\n2025-01-02,1",
        "time;note\n1;a=1",
        "",
    ] {
        assert!(!is_lines(other), "{other}");
    }
}
