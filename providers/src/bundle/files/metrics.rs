//! `metrics.csv`: one sample to a row.

use std::collections::BTreeMap;

use sentinel_domain::{
    Metric, Name, ServiceName, Time,
    observation::{Sample, Series},
};

use super::{INSTANCE, SERVICE, TIME};
use crate::bundle::{
    error::Flaw,
    read::{
        Cell, Field, Interner, Lines,
        number::{Mark, Notation, Written},
        table,
    },
    telemetry::MetricIndex,
};

const FIELDS: [Field; 5] =
    [TIME, SERVICE, INSTANCE, Field::required("metric").or(&["metric_name"]), Field::required("value")];

struct Row {
    line: u64,
    time: Time,
    value: Written,
}

pub fn read(lines: &mut Lines<'_>) -> Result<MetricIndex, Flaw> {
    let (mut services, mut instances, mut metrics) = Default::default();
    let mut notation = Notation::assuming(Some(Mark::Point));
    let mut rows: BTreeMap<(ServiceName, Option<Name>, Metric), Vec<Row>> = BTreeMap::new();
    table::read(lines, FIELDS, |line, [time, service, instance, metric, value]| {
        let time = time.time()?;
        let key = (
            Interner::read(&mut services, &service, Cell::name)?,
            Interner::read(&mut instances, &instance, Cell::optional_name)?,
            Interner::read(&mut metrics, &metric, Cell::metric)?,
        );
        if let Some(value) = notation.read(&value)? {
            rows.entry(key).or_default().push(Row { line, time, value });
        }
        Ok(())
    })?;
    let series = rows.into_iter().map(|((service, instance, metric), rows)| {
        Ok(Series { service, instance, metric, samples: samples(rows, &notation)? })
    });
    Ok(MetricIndex::new(series.collect::<Result<_, Flaw>>()?))
}

fn samples(mut rows: Vec<Row>, notation: &Notation) -> Result<Vec<Sample>, Flaw> {
    rows.sort_by_key(|row| row.time);
    let mut samples: Vec<Sample> = Vec::with_capacity(rows.len());
    let mut last_line = 0;
    for Row { line, time, value } in rows {
        let value = notation.settle(line, value)?;
        match samples.last() {
            Some(last) if last.time == time && last.value == value => {}
            Some(last) if last.time == time => {
                let cause = format!(
                    "line {last_line} has another value for the same time, service, instance and metric; \
                     give each series its own instance or metric name"
                );
                return Err(Flaw::at(line, cause));
            }
            _ => samples.push(Sample { time, value }),
        }
        last_line = line;
    }
    Ok(samples)
}
