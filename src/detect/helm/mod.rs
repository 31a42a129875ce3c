//! Detects what a Helm upgrade deletes. `charts.rs` has the check, and the other files get it the chart's manifests.

mod chart;
pub mod charts;
pub mod manifests;
mod signs;

#[cfg(test)]
pub use chart::read_signs;
pub use signs::Chart;
