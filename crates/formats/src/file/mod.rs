//! Files of readings of any size, and CSV bodies, in whichever format their content shows.

mod body_conflicts;
mod dynamodb;
mod json;
mod json_objects;
mod part;
mod readings;

pub use part::{CsvPart, parse_csv_part};
pub use readings::ReadingsFile;
