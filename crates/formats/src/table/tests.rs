use std::ops::ControlFlow;

use super::write::CsvWriter;
use crate::{
    file::ReadingsFile,
    json::FlatObject,
    options::{DateOrder, Decimal, FileOptions},
};

mod defaults;

fn options_with(change: impl FnOnce(&mut FileOptions)) -> FileOptions {
    let mut options = FileOptions::default();
    change(&mut options);
    options
}

fn in_zone(zone: &str) -> FileOptions {
    options_with(|options| {
        options.entry.zone = zone.parse().unwrap();
        options.zone_is_given = true;
    })
}

/// Reads a file into one line for each row, as `time thing {fields}` or as the row's error. If the
/// whole file is refused, that error is the only line.
fn read_with(bytes: impl AsRef<[u8]>, options: &FileOptions) -> Vec<String> {
    let bytes = bytes.as_ref();
    let mut lines = Vec::new();
    let read = ReadingsFile::open(&bytes, options).and_then(|readings| {
        readings.read(&mut |row| {
            lines.push(row.map_or_else(
                |error| error.to_string(),
                |row| {
                    let entry = row.to_entry();
                    let thing = row.thing.map_or("", |thing| &row.names[thing]);
                    format!(
                        "{} {thing}{}",
                        row.at,
                        serde_json::to_string(&entry.fields).unwrap()
                    )
                },
            ));
            ControlFlow::Continue(())
        })
    });
    read.map_or_else(|error| vec![error.to_string()], |_| lines)
}

fn read(bytes: impl AsRef<[u8]>) -> Vec<String> {
    read_with(bytes, &FileOptions::default())
}

fn times(lines: Vec<String>) -> Vec<String> {
    lines
        .iter()
        .map(|line| line.split(' ').next().unwrap().to_owned())
        .collect()
}

#[track_caller]
fn assert_some_line_contains(lines: Vec<String>, parts: &[&str]) {
    assert!(
        lines
            .iter()
            .any(|line| parts.iter().all(|part| line.contains(part))),
        "{parts:?} in {lines:#?}"
    );
}

const CLEAN: [&str; 2] = [
    r#"2025-04-25T13:05:00Z {"rh":1234.5,"t":18.5}"#,
    r#"2025-04-26T00:00:00Z {"rh":40,"t":-2}"#,
];

#[test]
fn every_layout_reads_like_the_clean_one() {
    let first = "2025-04-25 13:05:00";
    let second = "2025-04-26 00:00:00";
    for text in [
        format!("time,t,rh\n{first},18.5,1234.5\n{second},-2,40"),
        format!("\u{feff}time;t;rh;\r\n{first};18,5;1.234,5;\r\n{second};-2;40;\r\n"),
        format!("sep=;\ntime;t;rh\n{first};18,5;1 234,5\n{second};−2;40\n;;\n;;\n"),
        format!("time\tt\trh\r{first}\t18.5\t1,234.5\r{second}\t-2\t40\r\x1a"),
        format!("time | t | rh\n{first} | 18.5 | 1234.5\n\n{second} | -2 | 40\n(2 rows)\n"),
        format!("\"time\", \"t\", \"rh\"\n\"{first}\", \"18.5\", \"1234.5\"\n\"{second}\", \"-2\", \"+40\"\n"),
        format!("time,t,rh\n{first},\"18,5\",\"1.234,5\"\n{second},-2,40\nTotal,16,1274\n"),
        format!("Logger 7,,\nExported,{second},\n\n,when,t,rh\n0,{first},18.5,1234.5\n1,{second},-2,40\n"),
        format!("{second}\nTime zone,UTC,\nDate,t,rh\n,°C,%\n{first},18.5,1234.5\n# paused\n{second},-2,40\nEnd of file\n"),
        format!("TOA5,a,b\nTIMESTAMP,t,rh\nTS,Deg C,%\n,Avg,Smp\n{first},18.5,1234.5\n{second},-2,40\n"),
        format!("# made by a logger, v2\n# time,t,rh\n{first},18.5,1234.5\n#{first},1,1\n{second},-2,40\n"),
        format!("datetime\tt\trh\n20d\t14n\t14n\n{first}\t18.5\t1234.5\n{second}\t-2\t40\n"),
        format!("t,rh,when\n18.5,1234.5,{first}\nt,rh,when\n-2,40,{second}\n"),
        format!("\"time\",\"t\",\"rh\"\n\"1\",{first},18.5,1.2345e3\n\"2\",{second},-2,40\n"),
        "Datum;Uhrzeit;t;rh\n25.04.2025;13:05;18,5;1234,5\n25.04.2025;24:00;-2;40\n".into(),
        "t,Time,Date,rh\n18.5,1:05 PM,4/25/25,1234.5\n-2,12:00 AM,4/26/25,40\n".into(),
        "date,time,t,rh\n2025-04-25 00:00:00,13:05:00,18.5,1234.5\n2025-04-26 00:00:00,00:00:00,-2,40\n".into(),
        "Year,Month,Day,Hour,Minute,t,rh\n2025,4,25,13,5,18.5,1234.5\n2025,4,26,0,0,-2,40\n".into(),
        "t,x,rh\n18.5,1745586300,1234.5\n-2,1745625600,40\n".into(),
        "ts;t;rh\n1745586300000;18,5;1234,5\n1745625600000;-2;40\n".into(),
        "Date,t,rh\n45772.545139,18.5,1234.5\n45773,-2,40\n".into(),
        "MESS_DATUM;t;rh\n202504251305;18.5;1234.5\n202504260000;-2;40\n".into(),
        "#,\"Date Time, GMT-08:00\",t,rh\n1,04/25/25 05:05:00 AM,18.5,1234.5\n2,04/25/25 04:00:00 PM,-2,40\n".into(),
        "Zeit;t;rh\n25.04.2025 13:05-13:20;18,5;1234,5\n26.04.2025 00:00-00:15;-2;40\n".into(),
        "Datum;Uhrzeit;t;rh\n25.04.2025;13:05 - 13:20;18,5;1234,5\n26.04.2025;00:00 - 00:15;-2;40\n".into(),
        "MTU,t,rh\n25.04.2025 13:05 - 25.04.2025 14:05,18.5,1234.5\n26.04.2025 00:00 - 26.04.2025 01:00,-2,40\n".into(),
        "time,t,rh\n2025-04-25 08:05-05:00,18.5,1234.5\n2025-04-25 19:00-05:00,-2,40\n".into(),
        "time,Offset,t,rh\n2025-04-25 08:05,-05:00,18.5,1234.5\n2025-04-25 19:00,-05:00,-2,40\n".into(),
        "Date,Time,t,rh\n2025-04-25,1305,18.5,1234.5\n2025-04-25,2400,-2,40\n".into(),
        "Date,Time,t,rh\n2025-04-25,0.545138889,18.5,1234.5\n2025-04-25,1,-2,40\n".into(),
        format!("#datatype,dateTime:RFC3339,double,double\n#default,,,\n,_time,t,rh\n,{first},18.5,1234.5\n,{second},-2,40\n"),
        r#"[{"date":"25.04.2025","time":"13:05","t":18.5,"rh":1234.5},{"date":"26.04.2025","time":"0:00","t":-2,"rh":40}]"#.into(),
        "time (Europe/Berlin),t,rh\n2025-04-25 15:05,18.5,1234.5\n2025-04-26 02:00,-2,40\n".into(),
        "datetime,tz_cd,t,rh\n2025-04-25 09:05,EDT,18.5,1234.5\n2025-04-25 20:00,EDT,-2,40\n".into(),
        format!(r#"[{{"created_at":"{first}","t":18.5,"rh":1234.5}},{{"created_at":"{second}","t":-2,"rh":40,"x":null}}]"#),
        format!("{{\"ts\":\"{first}\",\"t\":18.5,\"rh\":1234.5}}\r\n\r\n{{\"ts\":\"{second}\",\"t\":-2,\"rh\":40}}"),
        format!("{{\n\"ts\":\"{first}\",\"t\":18.5,\"rh\":1234.5}}\n{{\"ts\":\"{second}\",\n\"t\":-2,\"rh\":40}}"),
    ] {
        assert_eq!(read(&text), CLEAN, "{text}");
    }
}

#[test]
fn times_are_read_as_people_write_them() {
    for text in [
        "2025-04-25T15:05:00+02:00",
        "2025-04-25 13:05:00 UTC",
        "2025-04-25 15:05:00 +0200",
        "2025-04-25 15:05:00.000 +0200 CEST",
        "2025-04-25 08:05:00-05",
        "2025-04-25 15:05 CEST",
        "2025-04-25T15:05:00[Europe/Berlin]",
        "2025/4/25 13:05",
        "2025-04-25_13-05-00",
        "20250425T130500Z",
        "25.4.2025 13.05",
        "25-Apr-25 1:05 p.m.",
        "25. April 2025, 13:05 Uhr",
        "25 avr. 2025 13:05",
        "April 25th, 2025 at 1:05PM",
        "Fri, 25 Apr 2025 13:05:00 GMT",
        "Fri Apr 25 13:05:00 UTC 2025",
        "Fri Apr 25 2025 15:05:00 GMT+0200 (Central European Summer Time)",
        "25/Apr/2025:15:05:00 +0200",
        "13:05 25/04/2025",
        "2025年4月25日 13:05",
    ] {
        assert_eq!(
            times(read(format!("at|v\n{text}|1"))),
            ["2025-04-25T13:05:00Z"],
            "{text}"
        );
    }
    for text in [
        "2025-02-30 10:00",
        "2025-04-25 25:00",
        "2025-04-25 13:05 AM",
        "2025-04-25 13:05 IST",
        "2025-04-2x",
    ] {
        assert_some_line_contains(
            read(format!(
                "time,v\n2025-01-01 10:00,1\n{text},2\n2025-01-01 11:00,1"
            )),
            &["line 3", "column 1"],
        );
    }
    assert_some_line_contains(read("time,v\n1750000000000,1\n1.75E+12,2\n"), &["line 3"]);
    assert_some_line_contains(
        read("Date,Time,v\n2025-01-01,10:00,1\n2025-01-01,,2\n2025-01-01,11:00,3"),
        &["line 3"],
    );
    assert_eq!(
        times(read(
            "date,sunrise,v\n2025-01-01,08:10,1\n2025-01-02,08:09,2"
        ))[0],
        "2025-01-01T00:00:00Z"
    );
}

#[test]
fn the_encoding_comes_from_a_byte_order_mark_or_the_option() {
    let text = "time;température °C\n2025-04-25 13:05;18,5\n";
    let utf_16 = |to_bytes: fn(u16) -> [u8; 2], mark: &str| {
        Vec::from_iter((mark.to_owned() + text).encode_utf16().flat_map(to_bytes))
    };
    assert_eq!(read(utf_16(u16::to_le_bytes, "\u{feff}")), read(text));
    assert_eq!(read(utf_16(u16::to_be_bytes, "\u{feff}")), read(text));

    let russian = "Время;Температура воздуха;Влажность\n2025-04-25 13:05;18,5;40\n";
    let degrees = "time,°C\n2025-04-25,1\n";
    for (bytes, label, original) in [
        (utf_16(u16::to_le_bytes, ""), "utf-16le", text),
        (utf_16(u16::to_be_bytes, ""), "utf-16be", text),
        (
            encoding_rs::WINDOWS_1252.encode(text).0.into_owned(),
            "windows-1252",
            text,
        ),
        (
            encoding_rs::WINDOWS_1252.encode(degrees).0.into_owned(),
            "windows-1252",
            degrees,
        ),
        (
            encoding_rs::WINDOWS_1251.encode(russian).0.into_owned(),
            "windows-1251",
            russian,
        ),
    ] {
        let with_label = options_with(|options| options.encoding = Some(label.into()));
        assert_eq!(read_with(&bytes, &with_label), read(original), "{label}");
        assert_some_line_contains(read(&bytes), &["`encoding`"]);
    }
    assert_some_line_contains(
        read([text.as_bytes(), b"2025-04-26;\xff\n"].concat()),
        &["line 3", "UTF-8"],
    );
}

#[test]
fn an_ambiguous_file_is_refused_with_the_option_that_resolves_it() {
    let dates = "date,v\n03/04/2025,1\n04/04/2025,2\n";
    assert_some_line_contains(read(dates), &["`date_order`", "03/04/2025"]);
    assert_eq!(
        times(read_with(
            dates,
            &options_with(|options| options.date_order = Some(DateOrder::Mdy))
        ))[0],
        "2025-03-04T00:00:00Z"
    );
    let settled_late = format!("{dates}{}25/04/2025,3\n", "04/04/2025,2\n".repeat(500));
    assert_eq!(times(read(settled_late))[0], "2025-04-03T00:00:00Z");
    assert_some_line_contains(
        read("date,v\n25/04/2025,1\n04/26/2025,1\n"),
        &["`date_order`", "line 2", "line 3"],
    );
    assert_some_line_contains(
        read("date,v\n25/04/13,1\n25/04/14,1\n25/04/15,1\n"),
        &["`date_order`", "year"],
    );

    let marks = "time;kwh\n2025-04-25;1.234\n2025-04-26;987\n";
    assert_some_line_contains(read(marks), &["`decimal`", "1.234"]);
    assert_some_line_contains(
        read_with(
            marks,
            &options_with(|options| options.decimal = Some(Decimal::Comma)),
        ),
        &[":1234}"],
    );
    assert_some_line_contains(read("time,kwh\n2025-04-25,\"1,234\"\n"), &["`decimal`"]);
    assert_some_line_contains(read("time;kwh;t\n2025-04-25;1.234;18,5\n"), &[":1234,"]);

    assert_some_line_contains(read("a,b\n1,2\n3,4\n"), &["`time_field`"]);
    assert_some_line_contains(
        read("serial,v\n1234567890,2\n1234567890,4\n"),
        &["`time_field`"],
    );
    assert_some_line_contains(read(r#"{"v": 1}"#), &["`time_field`"]);
    assert_some_line_contains(read("time (CET),v\n2025-04-25 13:05,1\n"), &["`tz`"]);
    assert_some_line_contains(read("2025-04-25,1\n2025-04-26,2\n"), &["`columns`"]);
    let named = options_with(|options| options.columns = vec!["when".into(), "v".into()]);
    assert_eq!(read_with("2025-04-25,1\n2025-04-26,2\n", &named).len(), 2);
}

#[test]
fn a_bad_cell_is_named_by_line_and_column() {
    for (cell, cause) in [
        ("Infinity", "finite"),
        ("1e999", "DynamoDB"),
        ("ERR", "`missing`"),
        ("\"2,5\"", "decimal mark"),
    ] {
        let text = format!(
            "note,time,v\r\n\"two\r\nlines\",2025-01-01,1.5\r\n\r\nx,2025-01-02,{cell}\r\nx,2025-01-03,2.5"
        );
        assert_some_line_contains(read(text), &["line 5", "`v`", "column 3", cause]);
    }
    assert_some_line_contains(
        read("time,v\n2025-01-01,18,5\n"),
        &["line 2", "column 3", "quotes"],
    );
    assert_some_line_contains(
        read("time,v\n2025-01-01,1\n2025-01-02,\"2\n2025-01-03,3\n"),
        &["line 3", "never closes"],
    );
    assert_some_line_contains(
        read("time,v\nsoon,1\n2025-01-02,2\n2025-01-03,2\n"),
        &["line 2", "`soon`"],
    );
    assert_some_line_contains(
        read("time,v\n2025-01-01,1\n2025-01-02,2\nlater,3\n"),
        &["line 4", "`later`"],
    );
    assert_some_line_contains(
        read("time,v\n2025-01-01 10:00,1\n2025-01-02 10:00,2\n2025-01-0\n"),
        &["line 4"],
    );
    assert_some_line_contains(read("[{\"ts\":1750000000,\"v\":1},\n"), &["cut short"]);
}

#[test]
fn a_column_has_one_type() {
    let cells = |cells: &[&str], options: &FileOptions| {
        let rows = cells
            .iter()
            .zip(10..)
            .map(|(cell, day)| format!("2025-01-{day},{cell}\n"));
        let lines = read_with("time,v\n".to_owned() + &String::from_iter(rows), options);
        Vec::from_iter(lines.iter().map(|line| {
            line[21..]
                .trim_start_matches("{\"v\":")
                .trim_end_matches('}')
        }))
        .join(" ")
    };
    let plain = FileOptions::default();
    assert_eq!(
        cells(&["4", "NaN", "NA", "", "-", "unavailable", "6"], &plain),
        "4 { { { { { 6"
    );
    assert_eq!(cells(&["007", "123"], &plain), r#""007" "123""#);
    assert_eq!(
        cells(
            &["007", "123"],
            &options_with(|options| options.number = vec!["v".into()])
        ),
        "7 123"
    );
    assert_eq!(
        cells(&["A1", "B2", "C3", "D4", "12", "none"], &plain),
        r#""A1" "B2" "C3" "D4" "12" "none""#
    );
    assert_eq!(
        cells(&["TRUE", "false", "18446744073709551615"], &plain),
        "true false 18446744073709551615"
    );
    assert_eq!(
        cells(
            &["-9999.0", "1"],
            &options_with(|options| options.missing = vec!["-9999".into()])
        ),
        "{ 1"
    );
}

#[test]
fn the_order_of_the_rows_tells_the_two_hours_of_a_clock_change_apart() {
    let utc = |local: &[&str]| {
        let rows = String::from_iter(local.iter().map(|time| format!("2024-10-27 {time},1\n")));
        let lines = read_with("time,v\n".to_owned() + &rows, &in_zone("Europe/Amsterdam"));
        Vec::from_iter(lines.iter().map(|line| {
            if line.starts_with("line") {
                "?"
            } else {
                &line[11..16]
            }
        }))
        .join(" ")
    };
    assert_eq!(
        utc(&["02:00", "02:30", "02:00", "02:30"]),
        "00:00 00:30 01:00 01:30"
    );
    assert_eq!(
        utc(&["03:00", "02:30", "02:00", "02:30", "02:00", "01:30"]),
        "02:00 01:30 01:00 00:30 00:00 23:30"
    );
    assert_eq!(
        utc(&["01:00", "02:00", "02:00", "03:00"]),
        "23:00 00:00 01:00 02:00"
    );
    assert_eq!(
        utc(&["02:00", "02:00", "02:30", "02:30"]),
        "00:00 01:00 00:30 01:30"
    );
    assert_eq!(
        utc(&["02:10", "02:50", "02:05", "02:55", "02:20", "03:00"]),
        "00:10 00:50 01:05 01:55 ? 02:00"
    );
    let two_things =
        "time,thing,v\n2024-10-27 02:00,a,1\n2024-10-27 02:00,b,1\n2024-10-27 02:00,a,1\n";
    assert_eq!(
        times(read_with(two_things, &in_zone("Europe/Amsterdam"))),
        ["00", "00", "01"].map(|hour| format!("2024-10-27T{hour}:00:00Z"))
    );
    assert_some_line_contains(
        read_with("time,v\n2024-03-31 02:30,1\n", &in_zone("Europe/Amsterdam")),
        &["line 2", "skipped", "`tz`"],
    );
}

#[test]
fn a_table_with_one_value_per_row_has_a_type_for_each_key() {
    let text = "device,key,str_v,dbl_v,ts\na,t,,21.5,1750000000000\na,door,open,,1750000000000\nb,t,,unknown,1750000000000\n";
    let long = options_with(|options| {
        options.entry.many_things = true;
        options.key_field = Some("key".into());
        options.value_field = vec!["str_v".into(), "dbl_v".into()];
    });
    assert_eq!(
        read_with(text, &long),
        [r#"a{"t":21.5}"#, r#"a{"door":"open"}"#, "b{}"]
            .map(|row| format!("2025-06-15T15:06:40Z {row}"))
    );
}

#[test]
fn written_csv_round_trips() {
    let texts = [
        "",
        " ",
        "a",
        " a ",
        "=2+3",
        "@home",
        "+x",
        "-4.5",
        "007",
        "1e5",
        "1,5",
        "NA",
        "none",
        "true",
        "[1]",
        "'",
        "'a",
        "\"q\"",
        "a,b;c\td|e",
        "l\r\nm",
        "#",
        "# c",
        "inf",
        "2025-01-01",
        "12:30",
        "PM",
        "é",
        "time",
        "hour",
        "entry_id",
        "\u{feff}",
        "device",
    ];
    let others = [
        "-4.5",
        "1.234",
        "7",
        "1e-30",
        "18446744073709551615",
        "3.14159265358979323846",
        "true",
        r#"[1,"a,b",null]"#,
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..400 {
        let names = Vec::from_iter(
            (0..random.usize(1..5)).map(|_| random.choice(&texts[1..]).unwrap().to_string()),
        );
        let mut sheet = CsvWriter::default();
        let mut csv = Vec::new();
        let mut objects = Vec::new();
        let mut expected = Vec::new();
        for day in 10..random.usize(11..15) {
            let mut fields = series::Fields::new();
            for name in &names {
                let json = if random.u8(..3) > 0 {
                    serde_json::json!(random.choice(texts)).to_string()
                } else {
                    random.choice(others).unwrap().into()
                };
                fields.extend((random.u8(..5) > 0).then(|| {
                    (
                        name.clone(),
                        crate::json::parse_exact(serde_json::from_str(&json).unwrap()).unwrap(),
                    )
                }));
            }
            fields.insert("v".into(), 1.0.into());
            let at = format!("2025-01-{day}T00:00:00Z");
            objects.push(
                serde_json::to_string(&FlatObject {
                    head: &[("timestamp", Some(&at))],
                    values: &fields,
                })
                .unwrap(),
            );
            expected.push(format!("{at} {}", serde_json::to_string(&fields).unwrap()));
        }
        objects.iter().for_each(|object| sheet.add(object).unwrap());
        sheet.write_header(&mut csv);
        objects
            .iter()
            .for_each(|object| sheet.write_row(object, &mut csv).unwrap());
        assert_eq!(read(&csv), expected, "{}", String::from_utf8_lossy(&csv));
    }
}

#[test]
fn random_input_never_panics() {
    let pieces = [
        "time",
        "2025-01-01",
        " 10:00",
        "1",
        ".",
        ",",
        ";",
        "\n",
        "\r",
        "\"",
        "'",
        "#",
        "é",
        "-",
        "1750000000",
        "PM",
        "GMT+",
        "/",
        "{",
        "}",
        "[",
        ":",
    ];
    let mut random = fastrand::Rng::with_seed(2);
    let readable = (0..3_000).filter(|round| {
        let body =
            String::from_iter((0..random.usize(..24)).map(|_| random.choice(pieces).unwrap()));
        let lines = read(["", "time,v\n2025-01-01,1\n"][round % 2].to_owned() + &body);
        lines.first().is_some_and(|line| line.starts_with("2025"))
    });
    assert!(readable.count() > 300);
}

#[test]
fn a_zone_that_the_file_states_is_never_ignored() {
    let berlin = options_with(|options| options.entry.zone = "Europe/Berlin".parse().unwrap());
    for text in [
        "Local Time,UTC Time,v\n2025-07-25 08:00,2025-07-25 12:00,1",
        r#"[{"time_utc":"2025-07-25 12:00:00","v":1}]"#,
    ] {
        assert_eq!(
            times(read_with(text, &berlin)),
            ["2025-07-25T12:00:00Z"],
            "{text}"
        );
    }
    for text in [
        "Date-Time (EST/EDT),v\n2025-07-25 08:00,1",
        "Time (UTC+01:00) Paris,v\n2025-07-25 08:00,1",
        "Time zone: UTC\ntime,v\n2025-07-25 08:00,1",
    ] {
        assert_some_line_contains(read_with(text, &berlin), &["`tz`"]);
    }
}

#[test]
fn rows_are_not_confused_with_comments_headers_or_units() {
    assert_eq!(
        read("t,time,v\n1.5,2025-01-25,1\n#N/A,2025-01-26,2\n# 1,2025-01-27,3\n").len(),
        2
    );
    assert_some_line_contains(
        read("thing,time,v\nA1,2025-01-25,1\n#2,2025-01-26,2\n"),
        &["#2{"],
    );
    assert_some_line_contains(
        read("#time,t,rh\n2025-01-25,5,80\n#time,rh,t\n2025-01-26,81,5\n"),
        &["line 3", "header"],
    );
    assert_some_line_contains(
        read("time,t,state\n2025-01-25 25:00,,open\n2025-01-26 10:00,1,shut\n"),
        &["line 2", "25:00"],
    );
    assert_some_line_contains(
        read(r#"{"updated":"2025-01-26T00:00Z","data":[{"time":"2025-01-25T12:00Z","t":1}]}"#),
        &["`data`", "array"],
    );
    assert_some_line_contains(
        read(r#"{"time":{"0":1737806400000,"1":1737806460000},"t":{"0":1,"1":2}}"#),
        &["`time_field`"],
    );
    assert_some_line_contains(
        read(";Ertrag;Leistung\n;Counter;Analog\ndd.MM.yyyy;kWh;kW\n25.01.2025;18,5;2\n"),
        &[r#"{"Ertrag":18.5"#],
    );
    assert_some_line_contains(
        read("uptime,meter_wh\n10,1234567890\n20,1234567999\n"),
        &["`time_field`"],
    );
    assert_some_line_contains(
        read("Year,Month,Day,x\n2025,1,25,1234567890\n2025,1,26,1234567999\n"),
        &["2025-01-25T"],
    );
    assert_some_line_contains(
        read("Date,hr,steps\n2025-01-25,7,10\n2025-01-26,8,11\n"),
        &[r#"2025-01-25T00:00:00Z {"hr":7"#],
    );
    assert_some_line_contains(
        read("# STN,YYYYMMDD,H,T\n260,20250125,1,45\n260,20250125,2,44\n"),
        &[r#"2025-01-25T02:00:00Z {"STN":260"#],
    );
}

#[test]
fn json_text_is_a_number_where_the_user_says_so() {
    let text = r#"[{"entity_id":"a","state":"21.5","ts":1750000000},{"entity_id":"a","state":"unknown","ts":1750000001}]"#;
    let with_number = |name: &str| {
        options_with(|options| {
            options.key_field = Some("entity_id".into());
            options.value_field = vec!["state".into()];
            options.number = vec![name.into()];
        })
    };
    assert_eq!(
        read_with(text, &with_number("state")),
        [
            r#"2025-06-15T15:06:40Z {"a":21.5}"#,
            "2025-06-15T15:06:41Z {}"
        ]
    );
    assert_some_line_contains(read_with(text, &with_number("stat")), &["`stat`"]);
}
