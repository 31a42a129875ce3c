//! Numbers, sizes, durations and dates, in the notations that providers use, as numbers that compare.

use jiff::{Span, SpanRelativeTo, Timestamp, Unit};
use serde_json::Value;

use crate::model::value::scalar_text;

const SECONDS_IN_A_YEAR: f64 = 365.0 * 24.0 * 60.0 * 60.0;

/// Reads a value as a number. Durations and dates come out in seconds, and sizes in bytes.
pub fn amount(value: &Value) -> Option<f64> {
    let text = scalar_text(value)?.trim();
    if let Ok(number) = text.parse::<f64>() {
        return number.is_finite().then_some(number);
    }
    match text
        .parse::<Timestamp>()
        .or_else(|_| format!("{text}T00:00:00Z").parse())
    {
        Ok(time) => Some(time.as_second() as f64),
        Err(_) => size(text).or_else(|| duration(text.parse().ok()?)),
    }
}

fn size(text: &str) -> Option<f64> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic)?);
    let bytes = match unit {
        "k" | "K" | "KB" => 1e3,
        "M" | "MB" => 1e6,
        "G" | "GB" => 1e9,
        "T" | "TB" => 1e12,
        "Ki" | "KiB" => 1024_f64,
        "Mi" | "MiB" => 1024_f64.powi(2),
        "Gi" | "GiB" => 1024_f64.powi(3),
        "Ti" | "TiB" => 1024_f64.powi(4),
        _ => return None,
    };
    Some(number.trim().parse::<f64>().ok()? * bytes)
}

/// A year has 365 days and twelve equal months, so that `P1Y`, `P12M` and `P365D` compare as equal.
fn duration(span: Span) -> Option<f64> {
    let years = f64::from(span.get_years()) + f64::from(span.get_months()) / 12.0;
    let rest = span
        .years(0)
        .months(0)
        .total((Unit::Second, SpanRelativeTo::days_are_24_hours()))
        .ok()?;
    Some(years * SECONDS_IN_A_YEAR + rest)
}
