//! What a thing's fields mean: their settings, their corrections, and the fields that are computed
//! from them. This crate does no I/O and never reads a clock.
//!
//! [`FieldSettings`], [`Correction`] and [`Profile`] are what users store. [`FieldModel`] merges
//! them for one thing, and a [`Corrector`] turns that thing's stored values into corrected values.
//! Corrections apply whenever readings are read, so they cover all history and change nothing that
//! is stored.

mod computed;
mod correction;
mod expression;
mod model;
mod profile;
mod rounding;
mod settings;
mod shared_models;
mod values;

pub use correction::{Calibration, Correction, Replacement, check_corrections};
pub use expression::{Expression, ExpressionError, Operation, Term};
pub use model::{FieldModel, ThingSettings};
pub use profile::Profile;
pub use rounding::without_noise;
pub use settings::{FieldSettings, SettingsByField, check_settings, expressions};
pub use shared_models::SharedModels;
pub use values::Corrector;
