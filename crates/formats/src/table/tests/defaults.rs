//! Files that must be read right, or refused, with no option set.

use super::{assert_some_line_contains, in_zone, options_with, read, read_with, times};
use crate::{
    file::parse_csv_part,
    options::{DateOrder, Duplicates, FileOptions},
};

fn many_things() -> FileOptions {
    options_with(|options| options.entry.many_things = true)
}

/// The refusal of a request's body, if any.
fn refusal(body: &str, options: &FileOptions) -> Option<String> {
    parse_csv_part(body.as_bytes(), options, None)
        .err()
        .map(|error| error.to_string())
}

#[test]
fn influxdb_annotated_csv_is_read_by_its_tags_and_types() {
    let annotations = "#datatype,string,long,dateTime:RFC3339,double,string,string,string\n#default,_result,,,,,,\n";
    let header = ",result,table,_time,_value,_field,_measurement,host\n";
    let rows = ",,0,2025-01-05T08:00:00Z,1.5,load,sys,a\n,,1,2025-01-05T08:00:00Z,2,load,sys,b\n";
    let expected = [
        r#"2025-01-05T08:00:00Z a{"load":1.5}"#,
        r#"2025-01-05T08:00:00Z b{"load":2}"#,
    ];
    assert_eq!(
        read_with(format!("{annotations}{header}{rows}"), &many_things()),
        expected
    );
    assert_eq!(
        read_with(format!("{header}{rows}"), &many_things()),
        expected
    );
    let resaved = format!("Export\n{annotations}{header}{rows}")
        .replace(',', ";")
        .replace('.', ",");
    assert_eq!(read_with(resaved, &many_things()), expected);
    assert_some_line_contains(
        read(format!("{header}{rows}")),
        &[r#"{"sys.load{host=b}":2}"#],
    );

    let second_table = "\n#datatype,string,long,dateTime:RFC3339,string,string,string,string,string\n\
                        ,result,table,_time,_value,_field,_measurement,host,port\n\
                        ,,2,2025-01-05T08:00:00Z,12,state,net,a,eth0\n";
    let lines = read_with(
        format!("{annotations}{header}{rows}{second_table}"),
        &many_things(),
    );
    assert_eq!(lines[0], r#"2025-01-05T08:00:00Z a{"sys.load":1.5}"#);
    assert_eq!(
        lines[2],
        r#"2025-01-05T08:00:00Z a{"net.state{port=eth0}":"12"}"#
    );

    let pivoted = "#group,false,false,false,true,true,false,false\n,result,table,_time,_measurement,host,up,load\n\
                   ,,0,2025-01-05T08:00:00Z,sys,a,true,3\n";
    assert_eq!(
        read_with(pivoted, &many_things()),
        [r#"2025-01-05T08:00:00Z a{"load":3,"up":true}"#]
    );
}

#[test]
fn dynamodb_json_gives_plain_values() {
    let item = r#"{"DeviceId":{"S":"a"},"ts":{"N":"1750000000"},"t":{"N":"-1.50"},"gone":{"NULL":true},
        "gps":{"M":{"fix":{"BOOL":true}}},"log":{"L":[{"N":"1"},{"S":"2"}]}}"#;
    let expected = [r#"2025-06-15T15:06:40Z a{"gps.fix":true,"log":[1,"2"],"t":-1.5}"#];
    assert_eq!(
        read_with(format!(r#"{{"Item":{item}}}"#), &many_things()),
        expected
    );
    assert_eq!(read_with(format!("[{item}]"), &many_things()), expected);
    assert_some_line_contains(
        read(r#"{"ts":1750000000,"wind":{"N":"3"}}"#),
        &[r#"{"wind.N":"3"}"#],
    );
}

#[test]
fn a_column_of_zones_gives_each_row_its_zone() {
    for (name, zone) in [
        ("Time Zone", "UTC+09:00"),
        ("TimeZone", "Asia/Tokyo"),
        ("UTC offset (h)", "9"),
        ("utc_offset", "32400"),
        ("tz", "+0900"),
        ("Offset", "+0900"),
        ("Zone", "JST"),
        ("Where", "GMT+9"),
    ] {
        for date in ["2025-03-02", "2025/03/02 00:00"] {
            let text = format!("Date,{name},v\n{date},{zone},1\n");
            assert_eq!(read(&text), [r#"2025-03-01T15:00:00Z {"v":1}"#], "{text}");
        }
    }
    assert_eq!(
        times(read(
            r#"{"time":"2025-03-02 00:00","timezone":"Asia/Tokyo","v":1}"#
        )),
        ["2025-03-01T15:00:00Z"]
    );
    assert_eq!(
        times(read("time_utc,timezone,v\n2025-03-02 00:00,Asia/Tokyo,1\n")),
        ["2025-03-02T00:00:00Z"]
    );
    assert_some_line_contains(
        read("time,zone,tz\n2025-03-02 00:00,WEST,1\n2025-03-02 01:00,WEST,5\n"),
        &[r#"01:00:00Z {"tz":5,"zone":"WEST"}"#],
    );
    let unknown = "time,Time Zone,v\n2025-03-02 00:00,Tokyo Standard Time,1\n";
    assert_some_line_contains(read(unknown), &["`tz`"]);
    assert_eq!(
        times(read_with(unknown, &in_zone("Asia/Tokyo"))),
        ["2025-03-01T15:00:00Z"]
    );
}

#[test]
fn a_zone_in_a_title_requires_tz() {
    let file = |title: &str| format!("{title}\ntime,v\n2025-07-25 08:00,1\n2025-07-25 09:00,2\n");
    for title in [
        "Started Fri Jul 25 08:00:00 EDT 2025",
        "Time zone: CEST",
        "Timezone,-04:00",
        "UTC offset: -4",
        "# All times are Eastern Daylight Time",
        "Started at 2025-07-25T08:00:00-04:00",
    ] {
        assert_some_line_contains(read(file(title)), &["line 1", "`tz`"]);
        assert_eq!(
            times(read_with(file(title), &in_zone("-04:00")))[0],
            "2025-07-25T12:00:00Z",
            "{title}"
        );
    }
    for footer in [
        "Time zone: CEST\n",
        "Time zone: CEST",
        "# Times are in EDT\n",
    ] {
        assert_some_line_contains(
            read(format!("time,v\n2025-07-25 08:00,1\n{footer}")),
            &["line 3", "`tz`"],
        );
    }
    assert_eq!(
        times(read(file("Room: WEST WING")))[0],
        "2025-07-25T08:00:00Z"
    );
    let berlin = options_with(|options| options.entry.zone = "Europe/Berlin".parse().unwrap());
    assert_eq!(
        times(read_with(file("Time zone: CEST"), &berlin))[0],
        "2025-07-25T06:00:00Z"
    );
}

#[test]
fn a_column_for_each_time_of_day_gives_one_field() {
    let reading = |time: &str, value: u8| format!(r#"2025-01-{time}:00Z {{"value":{value}}}"#);
    assert_eq!(
        read("Day;00:00 - 12:00;12:00 - 24:00\n20/01/2025;1;2\n21/01/2025;;4\n"),
        [
            reading("20T00:00", 1),
            reading("20T12:00", 2),
            reading("21T12:00", 4)
        ]
    );
    assert_eq!(
        read("Date,6 PM,00:00\n2025-01-20,1,2\n"),
        [reading("20T18:00", 1), reading("21T00:00", 2)]
    );
    for header in [
        "06:00 12:00,12:00 18:00",
        "06:00 (kWh),12:00 (kWh)",
        "06.00-12.00,12.00-18.00",
    ] {
        assert_eq!(
            read(format!("Date,{header}\n2025-01-20,1,2\n")),
            [reading("20T06:00", 1), reading("20T12:00", 2)]
        );
    }
    for header in [
        "0000,0800,1600",
        "00-08,08-16,16-24",
        "0h,8h,16h",
        "00h00-08h00,08h00-16h00,16h00-24h00",
    ] {
        let expected = [
            reading("20T00:00", 1),
            reading("20T08:00", 2),
            reading("20T16:00", 3),
        ];
        assert_eq!(
            read(format!("Date,{header}\n2025-01-20,1,2,3\n")),
            expected,
            "{header}"
        );
    }
    assert_eq!(read("Date,1h,8h,24h\n2025-01-20,1,2,3\n").len(), 1);
    let hours = format!(
        "Date{}\n2025-01-20{}\n",
        String::from_iter((1..=24).map(|hour| format!(",H{hour}"))),
        String::from_iter((1..=24).map(|hour| format!(",{hour}")))
    );
    assert_eq!(read(&hours)[23], reading("20T23:00", 24));
    assert_eq!(
        read_with(
            &hours,
            &options_with(|options| options.number = vec!["H1".into()])
        )
        .len(),
        1
    );

    let registers = "Date,Register,00:00,12:00\n2025-01-20,in,1,2\n2025-01-20,out,3,4\n";
    assert!(
        refusal(registers, &FileOptions::default())
            .unwrap()
            .contains("`Register`")
    );
    let by_register = options_with(|options| options.key_field = Some("Register".into()));
    assert_eq!(
        read_with(registers, &by_register)[3],
        r#"2025-01-20T12:00:00Z {"out":4}"#
    );
}

#[test]
fn a_time_of_day_needs_no_colons() {
    for (first, second) in [
        ("08.00.00", "10.10.10"),
        ("8.00", "10.10"),
        ("08-00-00", "10-10-00"),
        ("8h00", "10h10"),
        ("0800", "1010"),
    ] {
        let lines = read(format!(
            "Date;Time;v\n20/01/2025;{first};1\n21/01/2025;{second};2\n"
        ));
        assert_eq!(lines[0], r#"2025-01-20T08:00:00Z {"v":1}"#);
        assert!(lines[1].starts_with("2025-01-21T10:10:"), "{lines:?}");
    }
    assert_some_line_contains(
        read("Date,Run time,v\n2025-01-20,8.10,1\n2025-01-21,9.20,2\n"),
        &[r#"00:00:00Z {"Run time":8.1"#],
    );
}

#[test]
fn only_a_column_that_counts_the_rows_is_left_out() {
    let is_kept = |name: &str, numbers: [u8; 3]| {
        let rows = numbers
            .iter()
            .zip(20..)
            .map(|(number, day)| format!("{number},2025-01-{day},0.5\n"));
        !read(format!("{name},time,v\n{}", String::from_iter(rows)))[0].ends_with(r#"{"v":0.5}"#)
    };
    assert!(is_kept("#", [6, 12, 2]) && is_kept("#", [1, 5, 9]) && is_kept("", [1, 1, 1]));
    assert!(is_kept("entry_id", [6, 12, 2]));
    assert!(
        !is_kept("#", [1, 2, 3]) && !is_kept("", [0, 1, 2]) && !is_kept("entry_id", [70, 72, 73])
    );
}

#[test]
fn na_is_a_word_in_a_column_of_text() {
    let lines =
        read("time,thing,region,v\n2025-01-20,a,EU,1\n2025-01-20,b,NA,NA\n2025-01-21,b,#N/A,2\n");
    assert_eq!(
        lines[1..],
        [
            r#"2025-01-20T00:00:00Z b{"region":"NA"}"#,
            r#"2025-01-21T00:00:00Z b{"v":2}"#
        ]
    );
}

#[test]
fn a_row_that_is_cut_off_is_named_and_left_out() {
    for text in [
        "time,t,rh\n2025-01-20,18.5,40\n2025-01-21,1",
        "time;t;\n2025-01-20;18,5;\n2025-01-21;1",
    ] {
        let part = parse_csv_part(text.as_bytes(), &FileOptions::default(), None).unwrap();
        assert_eq!(part.parsed.len(), 1);
        assert_some_line_contains(part.report.notes, &["cut off in line 3"]);
    }
    assert_eq!(
        read("time,t,rh\n2025-01-20,18.5,40\n2025-01-21,1\n").len(),
        2
    );
    assert_eq!(
        read("time,t,unused\n2025-01-20,18.5\n2025-01-21,1").len(),
        2
    );
    assert_some_line_contains(read("time,t,rh\n2025-01-21,1"), &["line 2", "cut off"]);
}

#[test]
fn an_outlying_missing_value_marker_is_refused() {
    let body = |cells: &[&str]| {
        let rows = cells
            .iter()
            .zip(20..)
            .map(|(cell, day)| format!("2025-01-{day},{cell}\n"));
        format!("time,v\n{}", String::from_iter(rows))
    };
    let plain = FileOptions::default();
    for cells in [
        ["19", "-9999.0", "22"],
        ["19", "-127", "22"],
        ["1013", "-999", "990"],
        ["3", "65535", "9"],
        ["3", "-8888", "9"],
    ] {
        let message = refusal(&body(&cells), &plain).unwrap();
        assert!(
            ["line 3", "`missing`", "`keep`"]
                .iter()
                .all(|part| message.contains(part)),
            "{message}"
        );
        assert_eq!(
            refusal(
                &body(&cells),
                &options_with(|options| options.keep = vec![cells[1].into()])
            ),
            None
        );
        assert_eq!(
            refusal(
                &body(&cells),
                &options_with(|options| options.missing = vec![cells[1].into()])
            ),
            None
        );
    }
    assert!(
        refusal(&body(&["19", "-9999", "-8888"]), &plain)
            .unwrap()
            .contains("-9999")
    );
    for cells in [
        ["998", "999", "1002"],
        ["-3000", "-999", "2500"],
        ["-80", "-99", "-70"],
        ["19", "5000", "22"],
    ] {
        assert_eq!(refusal(&body(&cells), &plain), None);
    }
}

#[test]
fn rows_that_would_overwrite_each_other_are_refused() {
    let plain = FileOptions::default();
    for (column, first, second) in [
        ("sensor", "attic", "porch"),
        ("Ort", "Dach", "Hof"),
        ("node_id", "1", "2"),
        ("probe", "1", "2"),
    ] {
        let body =
            format!("time,{column},t\n2025-01-20 10:00,{first},1\n2025-01-20 10:00,{second},2\n");
        assert!(
            refusal(&body, &plain)
                .unwrap()
                .contains(&format!("If `{column}` names the thing"))
        );
        assert_eq!(
            refusal(
                &body,
                &options_with(|options| options.duplicates = Some(Duplicates::Last))
            ),
            None
        );
    }
    let strict = options_with(|options| options.duplicates = Some(Duplicates::Refuse));
    let corrected = "time,t\n2025-01-20 10:00,1\n2025-01-20 10:00,2\n";
    assert_eq!(refusal(corrected, &plain), None);
    assert!(
        refusal(corrected, &strict)
            .unwrap()
            .contains("line 3 has 2 for `t`")
    );
    assert_eq!(
        refusal(
            "time,t,rh\n2025-01-20 10:00,1,\n2025-01-20 10:00,1.0,40\n",
            &strict
        ),
        None
    );

    let by_key = options_with(|options| {
        options.key_field = Some("key".into());
        options.value_field = vec!["v".into()];
    });
    assert_some_line_contains(
        read_with(
            "time,station,key,v\n2025-01-20,a,t,1\n2025-01-21,b,t,2\n",
            &by_key,
        ),
        &["`station`", "`thing_field`"],
    );
}

#[test]
fn dates_that_a_spreadsheet_has_swapped_are_refused() {
    let swapped = "date,v\n2025-11-01,1\n2025-12-01,2\n13/01/2025,3\n14/01/2025,4\n";
    assert_some_line_contains(read(swapped), &["swapped", "`date_order`"]);
    assert_eq!(
        read_with(
            swapped,
            &options_with(|options| options.date_order = Some(DateOrder::Dmy))
        )
        .len(),
        4
    );
    assert_eq!(
        read("date,v\n2025-01-11,1\n2025-01-12,2\n13/01/2025,3\n").len(),
        3
    );
}

#[test]
fn a_point_among_whole_numbers_between_tabs_may_count_thousands() {
    assert_some_line_contains(
        read("time\tWh\n2025-01-20\t987\n2025-01-21\t1.234\n"),
        &["`decimal`"],
    );
}
