//! What an anomaly costs each second. A score says how unusual it is, which a hardly used service easily is.

use sentinel_domain::{
    finding::{MetricAnomaly, Toll},
    metric::{Meaning, Statistic},
};

use super::track::{self, Grouped, Stretch};
use crate::{facts, stats::median};

/// `None` for an anomaly that callers do not feel, or without a request rate.
pub fn of(anomaly: &MetricAnomaly, groups: &Grouped<'_>) -> Option<Toll> {
    let (meaning, stretch) = (anomaly.metric.meaning(), Stretch { start: anomaly.onset, end: anomaly.ended });
    let of_meaning = |wanted| track::of_service(groups, &anomaly.service).filter(move |it| it.0.meaning() == wanted);
    let added = match meaning {
        Meaning::Errors => {
            let whole = of_meaning(Meaning::Errors).find_map(|(_, group)| stretch.rise(&track::whole(group)));
            whole.unwrap_or(facts::added(anomaly))
        }
        Meaning::Latency => {
            let rises = of_meaning(Meaning::Latency).filter(|(metric, _)| metric.peer().is_none());
            let rises =
                rises.filter_map(|(metric, group)| Some((metric.statistic()?, stretch.rise(&track::whole(group))?)));
            mean_rise(&rises.collect::<Vec<_>>())?
        }
        _ => return None,
    };
    let rates = track::summands(of_meaning(Meaning::Traffic).next()?.1);
    // A service that stalls answers fewer requests than it is sent, so the rate from before counts if it is higher.
    let before: f64 = rates.iter().filter_map(|it| median(stretch.before(&it.samples))).sum();
    let during: f64 = rates.iter().filter_map(|it| median(stretch.within(&it.samples))).sum();
    let (service, request_rate) = (anomaly.service.clone(), before.max(during).into());
    Some(Toll { service, meaning, request_rate, added: added.max(0.0).into() })
}

/// A percentile that rises has the requests beyond it rise too, and, as a guess, as many again below it.
fn mean_rise(rises: &[(Statistic, f64)]) -> Option<f64> {
    let guess = if rises.iter().any(|(statistic, _)| *statistic == Statistic::Mean) { 1.0 } else { 2.0 };
    let least = rises.iter().map(|(statistic, rise)| match statistic {
        Statistic::Mean => *rise,
        Statistic::Percentile(percent) => guess * rise * f64::from(100 - percent) / 100.0,
    });
    least.max_by(f64::total_cmp)
}
