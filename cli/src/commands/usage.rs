//! `thingstead usage`: shows what one domain, or every domain, has used and cost in a month.

use anyhow::Result;
use formats::table::write::CsvWriter;
use indicatif::HumanBytes;
use store::Name;
use usage::{COST_NOTE, Month, Usage};

use crate::{
    client::{self, Client, paths, with_query},
    output::{self, count, dollars},
    say,
};

#[derive(clap::Args)]
pub struct Args {
    /// Only this domain [default: all domains, which needs an operator]
    #[arg(long)]
    domain: Option<Name>,
    /// A calendar month in UTC, such as 2026-11 [default: the current month]
    #[arg(long)]
    month: Option<Month>,
    /// Print every figure as CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// Print every figure as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    client: client::Args,
}

pub fn run(args: &Args) -> Result<()> {
    let client = Client::new(&args.client)?;
    let month = [("month", args.month.map(|month| month.to_string()))];
    let path = with_query(&paths::usage(args.domain.as_deref()), month);
    let items = match args.domain {
        Some(_) => vec![client.get(&path)?],
        None => client.list(&path)?,
    };
    let mut domains: Vec<Usage> = serde_json::from_value(items.into())?;
    domains.sort_by(|a, b| a.domain.cmp(&b.domain));
    if args.json {
        output::json(serde_json::to_string_pretty(&domains)?);
    } else if args.csv {
        print_csv(&domains)?;
    } else {
        print_table(&domains);
    }
    Ok(())
}

fn print_csv(domains: &[Usage]) -> Result<()> {
    let mut writer = CsvWriter::default();
    let mut objects = Vec::new();
    for usage in domains {
        let object = serde_json::to_string(usage)?;
        writer.add(&object)?;
        objects.push(object);
    }
    let mut csv = Vec::new();
    writer.write_header(&mut csv);
    for object in &objects {
        writer.write_row(object, &mut csv)?;
    }
    output::json(String::from_utf8(csv)?.trim_end().to_owned());
    Ok(())
}

fn print_table(domains: &[Usage]) {
    let Some(first) = domains.first() else {
        return say!("There are no domains.");
    };
    let header = [
        "domain",
        "things",
        "reporting",
        "readings",
        "stored",
        "notices",
        "cost",
    ];
    let mut rows = vec![header.map(String::from).to_vec()];
    for usage in domains {
        let mark = if usage.deleted_at.is_some() {
            " (deleted)"
        } else {
            ""
        };
        rows.push(vec![
            format!("{}{mark}", usage.domain),
            usage.things.map(count).unwrap_or_default(),
            count(usage.reporting_things),
            count(usage.readings),
            HumanBytes(usage.bytes_stored).to_string(),
            count(usage.notices),
            dollars(usage.cost_usd),
        ]);
    }
    output::table(&rows);
    match domains.iter().find(|usage| !usage.complete) {
        Some(usage) => say!(
            "\n{} is counted up to {}.",
            usage.month,
            usage.counted_until
        ),
        None => say!("\n{} is counted in full.", first.month),
    }
    say!("{COST_NOTE}");
}
