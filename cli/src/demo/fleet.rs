//! The simulated things. A reading depends only on the thing and the time.

use std::f64::consts::TAU;

use serde_json::{Value, json};

/// A domain of the demo, with its simulated things.
pub struct DemoDomain {
    pub name: &'static str,
    title: &'static str,
    timezone: &'static str,
    pub things: &'static [SimulatedThing],
    /// The definition of the dashboard `overview`, as JSON.
    pub dashboard: &'static str,
}

#[derive(Clone, Copy)]
enum Kind {
    Greenhouse,
    Tank,
    Freezer,
    Meter,
    WaterMeter,
    Valve,
    Tractor,
}

/// A simulated device. Its `seed` makes its readings differ from those of other things of the same
/// kind.
pub struct SimulatedThing {
    pub name: &'static str,
    title: &'static str,
    kind: Kind,
    seed: u64,
    /// The value of the label `site`.
    site: &'static str,
    /// The latitude and longitude of a thing that stays in one place.
    location: Option<[f64; 2]>,
}

/// How much history a thing starts with, in seconds.
pub struct History {
    pub length: i64,
    pub step: i64,
}

pub static DOMAINS: [DemoDomain; 2] = [
    DemoDomain {
        name: "demo-farm",
        title: "Demo farm",
        timezone: "Europe/Amsterdam",
        things: &[
            SimulatedThing {
                name: "greenhouse-1",
                title: "Tomato house",
                kind: Kind::Greenhouse,
                seed: 1,
                site: "North yard",
                location: Some([52.5236, 5.6172]),
            },
            SimulatedThing {
                name: "greenhouse-2",
                title: "Seedling house",
                kind: Kind::Greenhouse,
                seed: 2,
                site: "South yard",
                location: Some([52.5207, 5.6149]),
            },
            SimulatedThing {
                name: "tank-1",
                title: "Rainwater tank",
                kind: Kind::Tank,
                seed: 3,
                site: "North yard",
                location: Some([52.5241, 5.6139]),
            },
            SimulatedThing {
                name: "water-1",
                title: "Water meter",
                kind: Kind::WaterMeter,
                seed: 7,
                site: "North yard",
                location: Some([52.5226, 5.6124]),
            },
            SimulatedThing {
                name: "valve-1",
                title: "Irrigation valve",
                kind: Kind::Valve,
                seed: 8,
                site: "South yard",
                location: Some([52.5201, 5.6186]),
            },
            SimulatedThing {
                name: "tractor-1",
                title: "Tractor",
                kind: Kind::Tractor,
                seed: 9,
                site: "South yard",
                location: None,
            },
        ],
        dashboard: include_str!("farm-dashboard.json"),
    },
    DemoDomain {
        name: "demo-store",
        title: "Demo grocery store",
        timezone: "America/New_York",
        things: &[
            SimulatedThing {
                name: "freezer-1",
                title: "Walk-in freezer",
                kind: Kind::Freezer,
                seed: 4,
                site: "Back room",
                location: None,
            },
            SimulatedThing {
                name: "freezer-2",
                title: "Ice cream cabinet",
                kind: Kind::Freezer,
                seed: 5,
                site: "Shop floor",
                location: None,
            },
            SimulatedThing {
                name: "meter-1",
                title: "Main meter",
                kind: Kind::Meter,
                seed: 6,
                site: "Back room",
                location: None,
            },
        ],
        dashboard: include_str!("store-dashboard.json"),
    },
];

impl DemoDomain {
    /// The domain's alert rules, each as a name and a request body.
    pub fn rules(&self) -> [(&'static str, Value); 2] {
        let own = match self.things[0].kind {
            Kind::Freezer => (
                "door-open",
                json!({"field": "door_open", "equals": true, "clear_for": "2m"}),
            ),
            _ => (
                "tank-low",
                json!({"field": "level", "below": 60, "clear_at": 70, "labels": {"kind": "tank"}}),
            ),
        };
        [own, ("silent", json!({"silent_for": "15m"}))]
    }

    /// The domain's settings, as JSON.
    pub fn settings(&self) -> Value {
        json!({"domain": self.name, "name": self.title, "timezone": self.timezone})
    }
}

impl SimulatedThing {
    /// The request body that creates the thing.
    pub fn description(&self) -> Value {
        let (kind, units) = match self.kind {
            Kind::Greenhouse => ("greenhouse", json!({"temperature": "°C", "humidity": "%"})),
            Kind::Tank => ("tank", json!({"level": "%"})),
            Kind::Freezer => ("freezer", json!({"temperature": "°C"})),
            Kind::Meter => ("meter", json!({"power": "kW", "energy": "kWh"})),
            Kind::WaterMeter => ("meter", json!({"water": "m³"})),
            Kind::Valve => ("valve", json!({"pressure": "bar"})),
            Kind::Tractor => ("tracker", json!({})),
        };
        let fields = match self.kind {
            Kind::Meter => json!({"energy": {"counter": "meter"}}),
            Kind::WaterMeter => json!({"water": {"counter": "meter"}}),
            _ => json!({}),
        };
        json!({
            "thing": self.name,
            "name": self.title,
            "labels": {"kind": kind, "site": self.site},
            "units": units,
            "fields": fields,
            "location": self.location.map(|[lat, lon]| json!({"lat": lat, "lon": lon})),
        })
    }

    /// Things whose past the dashboards show coarsely get less history, so that the demo starts
    /// quickly.
    pub fn history(&self) -> History {
        let (days, step) = match self.kind {
            Kind::Valve | Kind::Tractor => (1, 300),
            Kind::WaterMeter => (30, 3_600),
            _ => (30, 600),
        };
        History {
            length: days * 86_400,
            step,
        }
    }

    /// Whether the thing follows the desired state `open`.
    pub fn is_valve(&self) -> bool {
        matches!(self.kind, Kind::Valve)
    }

    /// The reading at the Unix time `second`.
    pub fn reading(&self, second: i64) -> Value {
        let mut random = fastrand::Rng::with_seed(second.unsigned_abs() * 16 + self.seed);
        let mut noise = |size: f64| (random.f64() - 0.5) * size;
        let round = |value: f64| (value * 100.0).round() / 100.0;
        let hours = second as f64 / 3_600.0;
        let shift = self.seed as f64;
        let daily = ((hours - 7.0) / 24.0 * TAU).sin();
        let weather = (hours / 127.0 * TAU + shift).sin();
        let mut reading = match self.kind {
            Kind::Greenhouse => json!({
                "temperature": round(19.0 + shift + 5.0 * daily + 2.0 * weather + noise(0.6)),
                "humidity": round(70.0 - 12.0 * daily + 4.0 * weather + noise(3.0)),
            }),
            Kind::Tank => {
                let phase = (hours / 80.0).fract();
                let level = if phase < 0.9 {
                    95.0 - phase / 0.9 * 70.0
                } else {
                    25.0 + (phase - 0.9) * 700.0
                };
                json!({"level": round(level + noise(0.4)), "pump_on": phase >= 0.9})
            }
            Kind::Freezer => {
                let door_open = noise(1.0) > 0.48;
                let cycle = (hours * 1.3 * TAU + shift).sin() + if door_open { 6.0 } else { 0.0 };
                json!({"temperature": round(-19.0 + cycle + noise(0.3)), "door_open": door_open})
            }
            Kind::Meter => {
                // The counter is the integral of the power, since an arbitrary start in 2020.
                let energy = 12.0 * (hours - 440_000.0)
                    - 4.0 * 24.0 / TAU * ((hours - 7.0) / 24.0 * TAU).cos()
                    - 2.0 * 127.0 / TAU * (hours / 127.0 * TAU + shift).cos();
                let power = 12.0 + 4.0 * daily + 2.0 * weather;
                json!({"power": round(power + noise(0.8)), "energy": round(energy)})
            }
            Kind::WaterMeter => {
                // The waves are too small to make the counter fall.
                let water = 0.2 * (hours - 440_000.0) + 0.3 * daily + 2.0 * weather;
                json!({"water": round(water)})
            }
            Kind::Valve => json!({"pressure": round(2.4 + 0.2 * daily + noise(0.1))}),
            Kind::Tractor => {
                // The tractor drives up and down a field, and slowly across it.
                let degrees = |value: f64| (value * 1e6).round() / 1e6;
                json!({
                    "latitude": degrees(52.522 + 0.0018 * (hours / 1.5 * TAU).sin()),
                    "longitude": degrees(5.6085 + 0.002 * (hours / 24.0 * TAU).sin()),
                })
            }
        };
        reading["timestamp"] = second.into();
        reading
    }
}
