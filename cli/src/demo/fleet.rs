//! The simulated things. A reading depends only on the thing and the time.

use std::f64::consts::TAU;

use serde_json::{Value, json};

/// A domain of the demo, with its simulated things.
pub struct DemoDomain {
    pub name: &'static str,
    title: &'static str,
    timezone: &'static str,
    pub things: &'static [SimulatedThing],
}

#[derive(Clone, Copy)]
enum Kind {
    Greenhouse,
    Tank,
    Freezer,
    Meter,
}

/// A simulated device. Its `seed` makes its readings differ from those of other things of the same
/// kind.
pub struct SimulatedThing {
    pub name: &'static str,
    title: &'static str,
    kind: Kind,
    seed: u64,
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
            },
            SimulatedThing {
                name: "greenhouse-2",
                title: "Seedling house",
                kind: Kind::Greenhouse,
                seed: 2,
            },
            SimulatedThing {
                name: "tank-1",
                title: "Rainwater tank",
                kind: Kind::Tank,
                seed: 3,
            },
        ],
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
            },
            SimulatedThing {
                name: "freezer-2",
                title: "Ice cream cabinet",
                kind: Kind::Freezer,
                seed: 5,
            },
            SimulatedThing {
                name: "meter-1",
                title: "Main meter",
                kind: Kind::Meter,
                seed: 6,
            },
        ],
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
        };
        json!({"thing": self.name, "name": self.title, "labels": {"kind": kind}, "units": units})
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
                    - 4.0 * 24.0 / TAU * ((hours - 7.0) / 24.0 * TAU).cos();
                json!({"power": round(12.0 + 4.0 * daily + noise(0.8)), "energy": round(energy)})
            }
        };
        reading["timestamp"] = second.into();
        reading
    }
}
