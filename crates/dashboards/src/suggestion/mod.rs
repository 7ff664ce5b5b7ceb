//! Makes a first dashboard from a domain's things.

mod figures;
mod survey;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use shared::access::{Access, Edit};
use store::{Name, Result};

use self::{figures::Figures, survey::Survey};
use crate::{Layout, Widget, WidgetKind, dashboard::Dashboard, inventory::Inventory};

const MAX_VALUES: usize = 4;
const MAX_CHARTS: usize = 6;
const MAX_VARIABLES: usize = 2;
/// A label with more values than this is too long a list to choose from.
const MAX_VARIABLE_VALUES: usize = 200;
/// The status of each thing takes a query at each refresh.
const MAX_STATUS_THINGS: usize = 500;
/// Keeps the definition small, whatever the things call their fields.
const MAX_FIELD_BYTES: usize = 256;
const EMPTY_NOTE: &str =
    "No thing has reported a number yet. When one has, add a value or a chart for it here.";

/// A valid dashboard for the domain. Nothing is stored.
pub async fn suggest(access: &Access<Edit>) -> Result<Dashboard> {
    let access = access.to_view();
    let inventory = Inventory::load(&access).await?;
    let survey = Survey::take(&access, &inventory).await?;
    let is_usable = |figures: &Figures| figures.chart(id("chart")).query.check().is_ok();
    let figures = Vec::from_iter(
        (survey.measures.iter())
            .filter(|(measure, _)| measure.field.len() <= MAX_FIELD_BYTES)
            .map(|(measure, things)| Figures::new(measure, things, &survey))
            .filter(is_usable)
            .take(MAX_CHARTS),
    );

    let mut values = Vec::new();
    let mut charts = Vec::new();
    for (figures, number) in figures.iter().zip(1..) {
        values.push(figures.value(id(&format!("value-{number}"))));
        charts.push(figures.chart(id(&format!("chart-{number}"))));
    }
    values.truncate(MAX_VALUES);
    if figures.is_empty() {
        values.push(Widget {
            text: Some(EMPTY_NOTE.into()),
            ..titled("note", WidgetKind::Text, "Getting started")
        });
    }
    let mut things = inventory.things.values();
    if survey.has_trackers || things.any(|thing| thing.location.is_some()) {
        charts.push(Widget {
            tracks: survey.has_trackers && survey.is_complete,
            ..titled("map", WidgetKind::Map, "Map")
        });
    }

    let mut grid = Grid::default();
    grid.add_even_row(values, 2);
    add_health_row(&mut grid, &inventory);
    while !charts.is_empty() {
        let pair = charts.drain(..charts.len().min(2)).collect();
        grid.add_even_row(pair, 4);
    }
    let selectors = BTreeSet::from_iter(figures.iter().flat_map(Figures::label_keys));
    Ok(Dashboard {
        title: Some("Overview".into()),
        variables: choose_variables(&inventory, &selectors),
        widgets: grid.widgets,
        ..Dashboard::empty(id("overview"))
    })
}

fn id(text: &str) -> Name {
    Name::sanitize(text)
}

fn titled(name: &str, kind: WidgetKind, title: &str) -> Widget {
    Widget {
        title: Some(title.into()),
        ..Widget::new(id(name), kind)
    }
}

/// Adds the status of the things, and the alerts beside it.
fn add_health_row(grid: &mut Grid, inventory: &Inventory) {
    let alerts = titled("alerts", WidgetKind::Alerts, "Alerts");
    let count = inventory.things.len();
    if count > MAX_STATUS_THINGS {
        return grid.add_even_row(vec![alerts], 3);
    }
    let height = match count {
        0..=12 => 3,
        13..=40 => 4,
        _ => 6,
    };
    let status = titled("status", WidgetKind::Status, "Things");
    grid.add_row([(status, 8), (alerts, 4)], height);
}

/// The labels that best divide the things into groups, such as shops or flats. A label in
/// `selectors` is no use, because choosing one of its values would empty the widgets of the others.
fn choose_variables(inventory: &Inventory, selectors: &BTreeSet<&String>) -> Vec<String> {
    let mut values_by_key = BTreeMap::<&String, Vec<&String>>::new();
    for (key, value) in inventory.things.values().flat_map(|thing| &thing.labels) {
        values_by_key.entry(key).or_default().push(value);
    }
    let mut useful = Vec::new();
    for (key, values) in values_by_key {
        let groups = BTreeSet::from_iter(&values).len();
        let is_common = values.len() * 2 >= inventory.things.len();
        let divides = (2..=MAX_VARIABLE_VALUES).contains(&groups) && groups < values.len();
        let is_valid = !key.is_empty() && !key.contains(':') && key.chars().count() <= 128;
        if is_common && divides && is_valid && !selectors.contains(key) {
            useful.push((Reverse(groups), key));
        }
    }
    useful.sort();
    let best = useful.into_iter().take(MAX_VARIABLES);
    best.map(|(_, key)| key.clone()).collect()
}

/// Places widgets row by row.
#[derive(Default)]
struct Grid {
    widgets: Vec<Widget>,
    next_row: u16,
}

impl Grid {
    /// Adds widgets side by side, each with its width.
    fn add_row(&mut self, widgets: impl IntoIterator<Item = (Widget, u8)>, height: u8) {
        let mut x = 0;
        for (mut widget, width) in widgets {
            widget.layout = Some(Layout {
                x,
                y: self.next_row,
                width,
                height,
            });
            self.widgets.push(widget);
            x += width;
        }
        self.next_row += u16::from(height);
    }

    /// Adds one to four widgets that share the row equally.
    fn add_even_row(&mut self, widgets: Vec<Widget>, height: u8) {
        let width = Layout::COLUMNS / widgets.len() as u8;
        self.add_row(widgets.into_iter().map(|widget| (widget, width)), height);
    }
}
