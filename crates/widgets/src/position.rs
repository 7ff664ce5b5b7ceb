//! Reads where a moving thing is, and where it has been.

use dashboards::Position;
use jiff::Timestamp;
use series::Value;
use shared::metrics::{Order, ThingReadings};
use store::Result;
use telemetry::{FieldFilter, ReadingScan};

use crate::{context::Context, reply::MapPosition};

const READINGS_PER_READ: usize = 2_000;

/// `None` unless the values are a place on earth. Receivers without a fix send 0, 0.
pub(crate) fn from_values(
    latitude: &Value,
    longitude: &Value,
    at: Timestamp,
) -> Option<MapPosition> {
    let latitude = latitude.numeric()?.to_f64();
    let longitude = longitude.numeric()?.to_f64();
    let is_place = latitude.abs() <= 90.0 && longitude.abs() <= 180.0;
    let has_fix = latitude != 0.0 || longitude != 0.0;
    (is_place && has_fix).then_some(MapPosition {
        latitude,
        longitude,
        timestamp: Some(at),
    })
}

/// Keeps an evenly spaced part of a thing's positions, and always the first and the last.
pub(crate) struct Track {
    points: Vec<[f64; 2]>,
    max_points: usize,
    /// One in this many moves is kept.
    stride: usize,
    moves: usize,
    pub last: Option<MapPosition>,
}

impl Track {
    /// Reads the thing's positions in the widget's range.
    pub async fn read(
        context: &Context<'_>,
        readings: &ThingReadings,
        fields: &Position,
        max_points: usize,
    ) -> Result<Self> {
        let mut track = Self {
            points: Vec::new(),
            max_points,
            stride: 1,
            moves: 0,
            last: None,
        };
        let filter = FieldFilter::from_iter([fields.latitude.clone(), fields.longitude.clone()]);
        let range = context.range.intersection(readings.visible_range());
        let mut scan = ReadingScan::new(readings, range, Order::Asc, &filter);
        while let Some(page) = scan.next_readings(READINGS_PER_READ).await? {
            context.require_budget()?;
            for reading in page {
                if let Some(latitude) = reading.fields.get(&fields.latitude)
                    && let Some(longitude) = reading.fields.get(&fields.longitude)
                    && let Some(position) = from_values(latitude, longitude, reading.at)
                {
                    track.add(position);
                }
            }
        }
        Ok(track)
    }

    fn add(&mut self, position: MapPosition) {
        let point = to_point(position);
        if self.last.replace(position).map(to_point) == Some(point) {
            return;
        }
        if self.moves.is_multiple_of(self.stride) {
            self.points.push(point);
        }
        self.moves += 1;
        if self.points.len() >= self.max_points {
            self.points = self.points.iter().copied().step_by(2).collect();
            self.stride *= 2;
        }
    }

    pub fn into_points(mut self) -> Vec<[f64; 2]> {
        let last = self.last.map(to_point);
        if self.points.last() != last.as_ref() {
            self.points.extend(last);
        }
        self.points
    }
}

fn to_point(position: MapPosition) -> [f64; 2] {
    [position.latitude, position.longitude]
}
