//! Measurements: their statistics, their units, their thresholds and their changes. Computed here and nowhere else.

mod change;
mod csv;
mod judge;
mod reference;
mod statistics;
mod units;

pub use change::{MeasurementChange, Shift, measurement_changes};
pub use csv::write_csv;
pub use judge::Thresholds;
pub use reference::thresholds_from;
pub use units::{convert, quantity};
