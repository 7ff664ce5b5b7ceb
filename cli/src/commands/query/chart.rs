//! Draws aggregates over time as bar charts, in Unicode block characters.

use std::iter;

use runtime::escape_for_terminal;

use super::table::{Row, Table};

/// The maximum width of a chart's bars together, in characters.
pub const WIDTH: usize = 64;
/// The height of a chart, in lines.
const HEIGHT: usize = 6;
const MAX_BAR_WIDTH: usize = 4;
/// The characters that fill 0 to 8 eighths of a line.
const BLOCKS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

const TIME_COLUMN: usize = 0;

/// Returns a chart, with its title, for each group and each column that has numbers. After the time,
/// `group_columns` columns name the thing or the labels.
pub fn draw(Table { header, rows }: &Table, group_columns: usize) -> Vec<String> {
    let key_columns = 1 + group_columns;
    let is_same_group =
        |a: &Row, b: &Row| (1..key_columns).all(|column| a.get(column) == b.get(column));

    let mut charts = Vec::new();
    for group in rows.chunk_by(is_same_group) {
        let from = group[0].get(TIME_COLUMN);
        let to = group[group.len() - 1].get(TIME_COLUMN);
        for (column, name) in header.iter().enumerate().skip(key_columns) {
            let values: Vec<_> = group.iter().map(|row| number(row.get(column))).collect();
            let Some(bars) = draw_bars(&values) else {
                continue;
            };
            let mut words = Vec::from_iter((1..key_columns).map(|column| group[0].get(column)));
            words.push(name);
            let title = words.join(" ");
            let title = escape_for_terminal(&title);
            charts.push(format!("{title}, {from} to {to}\n{bars}"));
        }
    }
    charts
}

fn number(cell: &str) -> Option<f64> {
    cell.parse::<f64>().ok().filter(|number| number.is_finite())
}

/// Draws the bars next to an axis with the lowest and the highest value. Returns `None` if no
/// bucket has a value.
fn draw_bars(values: &[Option<f64>]) -> Option<String> {
    let low = values.iter().flatten().copied().reduce(f64::min)?;
    let high = values.iter().flatten().copied().reduce(f64::max)?;
    let heights = column_heights(values, low, high);
    let low_label = axis_label(low);
    let high_label = axis_label(high);
    let label_width = low_label.len().max(high_label.len());

    let mut lines = Vec::new();
    for level in (0..HEIGHT).rev() {
        let label = if level == 0 {
            &low_label
        } else if level == HEIGHT - 1 {
            &high_label
        } else {
            ""
        };
        let blocks: String = heights
            .iter()
            .map(|height| BLOCKS[height.saturating_sub(8 * level).min(8)])
            .collect();
        lines.push(format!("{label:>label_width$} │{}", blocks.trim_end()));
    }
    Some(lines.join("\n"))
}

/// The height of each character column, in eighths of a line. The lowest value has height 1, so
/// that it differs from an empty bucket. Buckets that share a bar show their highest value.
fn column_heights(values: &[Option<f64>], low: f64, high: f64) -> Vec<usize> {
    let height_of = |value: f64| {
        let fraction = if high > low {
            (value - low) / (high - low)
        } else {
            0.0
        };
        1 + (fraction * (8 * HEIGHT - 1) as f64).round() as usize
    };
    let buckets_per_bar = values.len().div_ceil(WIDTH);
    let bar_width = (WIDTH / values.len()).clamp(1, MAX_BAR_WIDTH);
    let mut heights = Vec::new();
    for buckets in values.chunks(buckets_per_bar) {
        let height = buckets.iter().flatten().copied().map(height_of).max();
        heights.extend(iter::repeat_n(height.unwrap_or(0), bar_width));
    }
    heights
}

/// Rounds to three decimals, unless the value is so small that too few digits would remain.
fn axis_label(value: f64) -> String {
    if value.abs() < 0.01 {
        value.to_string()
    } else {
        ((value * 1e3).round() / 1e3).to_string()
    }
}
