//! Writing metrics that are read from elsewhere at each scrape.

use std::fmt;

use prometheus_client::{
    encoding::{DescriptorEncoder, EncodeMetric},
    metrics::{MetricType, counter::ConstCounter, gauge::ConstGauge},
};

pub(super) type Labels = Vec<(&'static str, String)>;

/// Writes one family. A counter's name is given without `_total`.
pub(super) fn family(
    encoder: &mut DescriptorEncoder<'_>,
    (kind, name, help): (MetricType, &str, &str),
    rows: impl IntoIterator<Item = (Labels, f64)>,
) -> fmt::Result {
    let mut family = encoder.encode_descriptor(name, help, None, kind)?;
    for (labels, value) in rows {
        let series = family.encode_family(&labels)?;
        match kind {
            MetricType::Counter => ConstCounter::new(value).encode(series)?,
            _ => ConstGauge::new(value).encode(series)?,
        }
    }
    Ok(())
}
