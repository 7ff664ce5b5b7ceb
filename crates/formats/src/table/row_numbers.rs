//! Distinguishes a column that only numbers the rows from a field with the same name.

use super::layout::Layout;

/// The names that ThingSpeak and pandas give to their row numbers. These numbers have gaps where
/// rows were filtered out.
const INDEX_NAMES: [&str; 2] = ["entry_id", "Unnamed: 0"];

/// Whether a column with this name could be mistaken for row numbers.
pub fn is_reserved(name: &str) -> bool {
    name == "#" || INDEX_NAMES.contains(&name)
}

/// Follows the cells of one column that may number the rows.
pub struct RowNumbers {
    pub column: usize,
    allows_gaps: bool,
    /// The last number, and its line.
    previous: Option<(u64, usize)>,
    counts_up: bool,
    counts_down: bool,
}

impl RowNumbers {
    pub fn candidates(layout: &Layout) -> Vec<Self> {
        let is_candidate = |(column, name): &(usize, &String)| {
            // Compare with the header's raw cells, because an apostrophe before the name marks the
            // column as a field.
            (is_reserved(name) && layout.header.cells.contains(name))
                || (*column == 0 && name.is_empty())
        };
        let start = |(column, name): (usize, &String)| {
            let allows_gaps = INDEX_NAMES.contains(&name.as_str());
            Self {
                column,
                allows_gaps,
                previous: None,
                counts_up: true,
                counts_down: allows_gaps,
            }
        };
        layout
            .names
            .iter()
            .enumerate()
            .filter(is_candidate)
            .map(start)
            .collect()
    }

    pub fn add(&mut self, cell: &str, line: usize) {
        let Ok(number) = cell.parse::<u64>() else {
            self.counts_up = false;
            self.counts_down = false;
            return;
        };
        match self.previous.replace((number, line)) {
            None => self.counts_up &= self.allows_gaps || number <= 1,
            Some((previous, previous_line)) => {
                // A line in between that is not a valid row may have had a number too.
                let max_step = if self.allows_gaps {
                    u64::MAX
                } else {
                    (line - previous_line) as u64
                };
                self.counts_up &= number > previous && number - previous <= max_step;
                self.counts_down &= number < previous;
            }
        }
    }

    pub fn numbers_the_rows(&self) -> bool {
        self.previous.is_some() && (self.counts_up || self.counts_down)
    }
}
