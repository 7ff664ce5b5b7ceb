//! Makes the figure and the chart that show one measure.

use shared::models::Thing;
use store::Name;

use super::survey::{Measure, Survey};
use crate::{Widget, WidgetKind, WidgetQuery};

/// A chart with more series than this cannot be read.
const MAX_SERIES: usize = 8;
/// Leaves room in a title for two names and a few words.
const MAX_NAME_CHARS: usize = 100;

/// A measure, and the things for which the widgets show it.
pub struct Figures<'a> {
    measure: &'a Measure,
    things: &'a [&'a Thing],
    query: WidgetQuery,
}

impl<'a> Figures<'a> {
    /// Selects the things as broadly as is right, so that the widgets also show things that are
    /// added later.
    pub fn new(measure: &'a Measure, mut things: &'a [&'a Thing], survey: &Survey) -> Self {
        let same_field = (survey.measures.iter())
            .filter(|(other, _)| other.field == measure.field && other != measure);
        let others = Vec::from_iter(same_field.flat_map(|(_, things)| things));
        let tells_apart = |(key, value): &(&String, &String)| {
            let has_label = |thing: &Thing| thing.labels.get(*key) == Some(*value);
            things.iter().all(|thing| has_label(thing))
                && !others.iter().any(|thing| has_label(thing))
        };
        let label = things
            .first()
            .and_then(|first| first.labels.iter().find(tells_apart));
        let mut query = WidgetQuery {
            fields: vec![measure.field.clone()],
            ..WidgetQuery::default()
        };
        if !survey.is_complete || (!others.is_empty() && label.is_none()) {
            things = &things[..things.len().min(MAX_SERIES)];
            query.things = things.iter().map(|thing| thing.thing.clone()).collect();
        } else if let Some((key, value)) = label.filter(|_| !others.is_empty()) {
            query.labels.insert(key.clone(), value.clone());
        }
        Self {
            measure,
            things,
            query,
        }
    }

    /// A week's use for a counter, the latest value of a single thing, and otherwise a mean.
    ///
    /// Several meters are never added up, because one may be a main meter that includes the others.
    pub fn value(&self, id: Name) -> Widget {
        let name = self.name();
        let count = self.things.len();
        let mut widget = self.widget(id, WidgetKind::Value);
        let is_part = !self.query.things.is_empty() && count > 1;
        let mut title = if self.measure.is_counter {
            // A meter that reports once a day has no use yet for today.
            widget.range = Some("-7d".into());
            widget.query.function = Some("increase".into());
            if count > 1 {
                widget.query.by = Some("thing".into());
                widget.query.top = Some(1);
                format!("{name}, highest use")
            } else {
                name
            }
        } else if let [only] = self.things {
            widget.query.things = vec![only.thing.clone()];
            let thing = only.name.as_deref().unwrap_or(&only.thing);
            format!("{name}, {}", shorten(thing))
        } else {
            widget.query.function = Some("mean".into());
            format!("{name}, mean")
        };
        if is_part {
            title.push_str(&format!(" ({count} things)"));
        }
        widget.title = Some(title);
        widget
    }

    /// Bars of one meter's use per day, a bar for each of several meters, or a line for each thing.
    pub fn chart(&self, id: Name) -> Widget {
        let mut widget = self.widget(id, WidgetKind::Line);
        let mut title = self.name();
        if self.measure.is_counter {
            widget.kind = WidgetKind::Bar;
            widget.range = Some("-30d".into());
            widget.query.function = Some("increase".into());
            if self.things.len() > 1 {
                widget.query.by = Some("thing".into());
            } else {
                widget.query.every = Some("1d".into());
                title.push_str(" per day");
            }
        }
        if self.things.len() > MAX_SERIES {
            widget.query.by = Some("thing".into());
            widget.query.top = Some(MAX_SERIES as i64);
            title.push_str(&format!(" (the highest {MAX_SERIES})"));
        }
        widget.title = Some(title);
        widget
    }

    /// The keys of the labels by which the widgets select things.
    pub fn label_keys(&self) -> impl Iterator<Item = &String> {
        self.query.labels.keys()
    }

    fn widget(&self, id: Name, kind: WidgetKind) -> Widget {
        Widget {
            query: self.query.clone(),
            ..Widget::new(id, kind)
        }
    }

    /// The display name, or else the field's name as words: `soil_moisture` gives "Soil moisture".
    fn name(&self) -> String {
        let from_field = || {
            let words = self.measure.field.replace('_', " ");
            let mut characters = words.chars();
            let first = characters.next().into_iter().flat_map(char::to_uppercase);
            let mut name = String::from_iter(first.chain(characters));
            // Other things give this field another meaning, which the label tells apart.
            if let Some(value) = self.query.labels.values().next() {
                name.push_str(&format!(" ({value})"));
            }
            name
        };
        shorten(&self.measure.name.clone().unwrap_or_else(from_field))
    }
}

fn shorten(name: &str) -> String {
    name.chars().take(MAX_NAME_CHARS).collect()
}
