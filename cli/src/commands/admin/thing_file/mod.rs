//! The file of things: a table with a row for each thing, and a column for each property.

mod column;
mod read;
mod totals;
mod write;

pub use self::{
    read::{FileRow, read},
    write::write_csv,
};

pub const HELP: &str = "\
The file has a header. The column `thing` is needed. `name`, `lat`, `lon`, `aliases`, `retention`,
`disabled`, `units.FIELD` and `attributes.KEY` set those. Any other column is a label.
In a thing that exists, an empty cell clears its property, and properties without a column stay.

Examples:
  thingstead thing create --domain acme --from things.csv --keys > keys.csv
  thingstead thing export --domain acme > things.csv
  thingstead thing update --domain acme --from things.csv --dry-run";
