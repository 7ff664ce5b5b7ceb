//! `thingstead thing delete-readings`: deletes a thing's readings, or some of their fields.

use std::ops::ControlFlow;

use anyhow::Result;
use serde_json::{Value, json};
use series::Zone;
use store::Name;

use super::{Admin, retention::confirm};
use crate::{
    client::{paths, with_query},
    output, say,
};

#[derive(clap::Args)]
pub struct Args {
    /// The thing's name in the API
    thing: Name,
    /// The domain
    #[arg(long, short)]
    domain: Name,
    /// The start of the range, such as 2026-03-01 or -7d
    #[arg(long, allow_hyphen_values = true, value_name = "TIME")]
    from: String,
    /// The end of the range, which is not included
    #[arg(long, allow_hyphen_values = true, value_name = "TIME")]
    to: String,
    /// The time zone of times that have no offset [default: the domain's]
    #[arg(long, allow_hyphen_values = true, value_name = "ZONE")]
    tz: Option<Zone>,
    /// Delete only this field, and keep the others; can be repeated
    #[arg(long)]
    field: Vec<String>,
    /// Do not ask for confirmation
    #[arg(long)]
    yes: bool,
}

pub fn run(admin: &Admin, args: &Args) -> Result<()> {
    let what = match args.field.as_slice() {
        [] => "the readings".to_owned(),
        fields => format!("`{}` from the readings", fields.join("`, `")),
    };
    let Args {
        thing, from, to, ..
    } = args;
    let warning = format!("This deletes {what} of `{thing}` from {from} to {to}, for good.");
    confirm(&warning, args.yes)?;

    let mut parameters = vec![
        ("from", Some(from.clone())),
        ("to", Some(to.clone())),
        ("tz", args.tz.as_ref().map(Zone::to_string)),
    ];
    parameters.extend(
        args.field
            .iter()
            .map(|field| ("field", Some(field.clone()))),
    );
    let path = with_query(&paths::metrics(&args.domain, Some(&**thing)), parameters);
    let mut deleted = 0;
    admin.client.each_page("DELETE", &path, |reply| {
        let page: Value = admin.client.parse(&reply.text)?;
        deleted += page["deleted"].as_u64().unwrap_or(0);
        for warning in page["warnings"].as_array().into_iter().flatten() {
            output::warning(&output::plain(warning));
        }
        Ok(ControlFlow::Continue(()))
    })?;
    if admin.json {
        output::json(format!("{:#}", json!({"deleted": deleted})));
    } else if args.field.is_empty() {
        say!("Readings deleted: {deleted}");
    } else {
        say!("Readings that lost a field: {deleted}");
    }
    Ok(())
}
