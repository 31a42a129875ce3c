//! Detects what a Helm upgrade deletes. `charts.rs` has the check, and the other files fetch and read the chart for it.

mod chart;
pub mod charts;
pub mod manifests;
mod signs;

#[cfg(test)]
pub use chart::read_signs;
pub use signs::Chart;
