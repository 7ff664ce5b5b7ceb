//! Fuzz targets for the parsers that need no store. If a parser has options, the input's first byte
//! chooses them.

use std::ops::ControlFlow;

use formats::{
    Entry, Options,
    file::ReadingsFile,
    json::FlatObject,
    options::{DateOrder, Decimal, FileOptions},
};
use series::{
    Day, Number, Period, Value, Zone, block,
    checkpoint::Checkpoint,
    is_field_name,
    time::{END, FIRST, Precision, parse_bound, parse_instant},
};

use crate::clock::NOW;

fn options(choice: u8) -> Options {
    let zone = [
        "UTC",
        "Europe/Berlin",
        "Pacific/Apia",
        "Australia/Lord_Howe",
    ][usize::from(choice & 3)];
    let precision = [
        None,
        Some(Precision::S),
        Some(Precision::Ms),
        Some(Precision::Ns),
    ][usize::from(choice >> 2 & 3)];
    Options {
        zone: zone.parse().unwrap(),
        precision,
        many_things: choice & 16 > 0,
        ..Options::default()
    }
}

/// Every time, period, zone or number that parses must format to text that parses to the same
/// value.
pub fn times(input: &[u8]) {
    let Some((choice, text)) = input.split_first() else {
        return;
    };
    let text = String::from_utf8_lossy(text);
    let Options {
        zone, precision, ..
    } = options(*choice);
    for at in [
        parse_instant(&text, &zone, precision).ok(),
        parse_bound(&text, &zone, NOW).ok(),
    ]
    .into_iter()
    .flatten()
    {
        // Within a day of the earliest or latest supported time, the local date can be in a year
        // that the parser refuses.
        if (FIRST + jiff::SignedDuration::from_hours(24)
            ..END - jiff::SignedDuration::from_hours(24))
            .contains(&at)
        {
            assert_eq!(parse_instant(&zone.format(at), &Zone::UTC, None), Ok(at));
        }
    }
    if let Ok(period) = text.parse::<Period>() {
        assert_eq!(period.to_string().parse().ok(), Some(period));
        assert!(period.before(NOW, &zone) <= NOW && NOW <= period.after(NOW, &zone));
    }
    if let Ok(zone) = text.parse::<Zone>() {
        assert_eq!(
            zone.to_string().parse::<Zone>().unwrap().format(NOW),
            zone.format(NOW)
        );
    }
    if let Ok(number) = text.parse::<Number>() {
        assert_eq!(number.to_string().parse(), Ok(number));
    }
}

/// Asserts that the entry's field names are valid, and that its fields survive a round trip through
/// a reply's JSON.
fn assert_storable(entry: &Entry) {
    assert!(entry.fields.keys().all(|name| is_field_name(name)));
    if entry.fields.is_empty() || entry.fields.len() > formats::limits::MAX_FIELDS {
        return;
    }
    let head = [("timestamp", Some("2025-11-20T12:00:00Z"))];
    let reply = serde_json::to_string(&FlatObject {
        head: &head,
        values: &entry.fields,
    })
    .unwrap();
    if let Ok(again) = formats::json::parse(&reply, &Options::default(), false, false)
        .unwrap()
        .remove(0)
    {
        let text = |fields: &series::Fields| {
            Vec::from_iter(
                fields
                    .values()
                    .map(|value| serde_json::to_string(value).unwrap()),
            )
        };
        assert_eq!(
            (text(&again.fields), Vec::from_iter(again.fields.keys())),
            (text(&entry.fields), entry.fields.keys().collect())
        );
    }
}

/// Files of CSV, JSON or line protocol. An import reads a file several times, so every pass must
/// give the same entries.
pub fn files(input: &[u8]) {
    let Some((choice, bytes)) = input.split_first() else {
        return;
    };
    let options = FileOptions {
        entry: options(*choice),
        zone_is_given: true,
        date_order: (choice & 32 > 0).then_some(DateOrder::Dmy),
        decimal: (choice & 64 > 0).then_some(Decimal::Comma),
        header_line: (choice & 12 == 12).then_some(2),
        key_field: (choice & 128 > 0).then(|| "k".into()),
        ..FileOptions::default()
    };
    let Ok(readings) = ReadingsFile::open(&bytes, &options) else {
        return;
    };
    let read = || {
        let mut entries = Vec::new();
        let report = readings.read(&mut |row| {
            entries.push(row.map(formats::row::Row::to_entry));
            ControlFlow::Continue(())
        });
        (report.is_ok(), entries)
    };
    let first = read();
    first.1.iter().flatten().for_each(assert_storable);
    assert_eq!(first, read());
}

/// A JSON body of readings.
pub fn json(input: &[u8]) {
    let Some((choice, bytes)) = input.split_first() else {
        return;
    };
    let Ok(text) = formats::decode(bytes) else {
        return;
    };
    let parsed = formats::json::parse(&text, &options(*choice), choice & 32 > 0, choice & 64 > 0);
    parsed.iter().flatten().flatten().for_each(assert_storable);
}

/// A SenML pack.
pub fn senml(input: &[u8]) {
    let Some((choice, bytes)) = input.split_first() else {
        return;
    };
    let parsed = formats::senml::parse(bytes, choice & 1 > 0, choice & 2 > 0, NOW)
        .and_then(formats::senml::readings);
    parsed.iter().flatten().flatten().for_each(assert_storable);
}

/// Day blocks and checkpoints. The input gets a valid checksum so that it reaches the decoders.
/// Whatever decodes must be readable to its end.
pub fn blocks(content: &[u8]) {
    let mut checksum = flate2::Crc::new();
    let day = Day::of(NOW);
    checksum.update(content);
    let with_checksum = [&[1], &checksum.sum().to_le_bytes()[..], content].concat();
    if let Some(frame) = block::decode(&with_checksum, day, |_| true) {
        let readings = frame.readings(0..frame.times.len());
        assert!(
            readings.is_sorted_by(|a, b| a.at < b.at)
                && readings.iter().all(|reading| Day::of(reading.at) == day)
        );
        readings
            .iter()
            .flat_map(|reading| reading.fields.values())
            .for_each(|value| _ = Value::stored_size(value));
    }
    if let Some(again) =
        Checkpoint::decode(&with_checksum).and_then(|checkpoint| checkpoint.encode())
    {
        assert_eq!(
            Checkpoint::decode(&again).and_then(|checkpoint| checkpoint.encode()),
            Some(again)
        );
    }
}
