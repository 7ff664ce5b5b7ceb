//! Recognises a spreadsheet's row of totals, which must not become a thing.

use formats::table;

/// Whether a line is a spreadsheet's row of totals.
pub enum IsTotal {
    No,
    Maybe,
    Yes,
}

/// A line with a name like "Total" is a row of totals if its other cells have no letters and one of
/// them is the sum of its column. If only one of these two conditions holds, the answer is `Maybe`.
pub fn is_total_line(line: &table::Line, name_column: usize, above: &[&table::Line]) -> IsTotal {
    let name = line.cells.get(name_column).map_or("", String::as_str);
    let label = name
        .trim_end_matches([':', ' '])
        .rsplit(' ')
        .next()
        .unwrap_or_default();
    if above.is_empty() || !label.chars().all(char::is_alphabetic) || !table::is_total(label) {
        return IsTotal::No;
    }
    let mut others = line
        .cells
        .iter()
        .enumerate()
        .filter(|(column, cell)| *column != name_column && !cell.is_empty());
    let has_only_numbers = others
        .clone()
        .all(|(_, cell)| !cell.contains(char::is_alphabetic));
    let is_sum = |column: usize, cell: &str, thousands_mark: char| {
        let number = |cell: &str| {
            cell.replace([thousands_mark, ' '], "")
                .replace(',', ".")
                .parse::<f64>()
                .ok()
        };
        let sum: f64 = above
            .iter()
            .filter_map(|row| number(row.cells.get(column)?))
            .sum();
        number(cell).is_some_and(|total| total != 0.0 && (total - sum).abs() <= 1e-6 * total.abs())
    };
    let has_sum =
        others.any(|(column, cell)| is_sum(column, cell, ',') || is_sum(column, cell, '.'));
    match (has_only_numbers, has_sum) {
        (true, true) => IsTotal::Yes,
        (false, false) => IsTotal::No,
        _ => IsTotal::Maybe,
    }
}
