//! Figures over time, in block characters.

use runtime::escape_for_terminal;

use super::table::Table;

pub const WIDTH: usize = 64;
const HEIGHT: usize = 6;
const BLOCKS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// A chart for each group and column of numbers. The table starts with the time and any group.
pub fn draw(Table { header, rows }: &Table) -> Vec<String> {
    let has_groups = header
        .get(1)
        .is_some_and(|name| name == "thing" || name == "label");
    let mut charts = Vec::new();
    for group in rows.chunk_by(|a, b| !has_groups || a.get(1) == b.get(1)) {
        let from = group[0].get(0);
        let to = group[group.len() - 1].get(0);
        for (column, name) in header
            .iter()
            .enumerate()
            .skip(if has_groups { 2 } else { 1 })
        {
            let values: Vec<_> = group
                .iter()
                .map(|row| {
                    row.get(column)
                        .parse()
                        .ok()
                        .filter(|it: &f64| it.is_finite())
                })
                .collect();
            let Some(bars) = bars(&values) else { continue };
            let title = if has_groups {
                format!("{} {name}", group[0].get(1))
            } else {
                name.clone()
            };
            charts.push(format!(
                "{}, {from} to {to}\n{bars}",
                escape_for_terminal(&title)
            ));
        }
    }
    charts
}

/// A gap stays empty. Where buckets share a column, it shows the highest.
fn bars(values: &[Option<f64>]) -> Option<String> {
    let low = values.iter().flatten().copied().reduce(f64::min)?;
    let high = values.iter().flatten().copied().reduce(f64::max)?;
    let eighths = |value: f64| {
        1 + if high > low {
            ((value - low) / (high - low) * (8 * HEIGHT - 1) as f64).round() as usize
        } else {
            0
        }
    };
    let columns = values.chunks(values.len().div_ceil(WIDTH)).map(|shared| {
        shared
            .iter()
            .flatten()
            .copied()
            .map(eighths)
            .max()
            .unwrap_or(0)
    });
    let columns: Vec<_> = columns
        .flat_map(|height| std::iter::repeat_n(height, (WIDTH / values.len()).clamp(1, 4)))
        .collect();
    let [low, high] = [low, high].map(|end| {
        if end.abs() < 0.01 {
            end
        } else {
            (end * 1e3).round() / 1e3
        }
        .to_string()
    });
    let line = |level: usize| {
        let label = if level == 0 {
            &low
        } else if level == HEIGHT - 1 {
            &high
        } else {
            ""
        };
        let blocks: String = columns
            .iter()
            .map(|height| BLOCKS[height.saturating_sub(8 * level).min(8)])
            .collect();
        format!(
            "{label:>width$} │{}",
            blocks.trim_end(),
            width = low.len().max(high.len())
        )
    };
    Some(Vec::from_iter((0..HEIGHT).rev().map(line)).join("\n"))
}
