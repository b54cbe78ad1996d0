//! One range query, and its envelope.

use std::{collections::BTreeMap, sync::Arc};

use chrono::DateTime;
use sentinel_domain::{
    Failure, FailureKind, Time,
    evidence::{GapReason, Shortfall},
    observation::Sample,
};
use serde::{Deserialize, Deserializer, de::IgnoredAny};

use super::{Prometheus, grid::Grid};
use crate::{
    failures::is_oversized,
    http::{Call, Dialect, Reply, Response},
    source::{Answer, Freshness},
};

const MOST_WARNINGS: usize = 3;
/// The Adapter gives up after this, so the server may as well.
const TIMEOUT: &str = "8s";

#[derive(Debug, Clone, Copy, Default, Deserialize)]
pub enum TenantHeader {
    #[default]
    #[serde(rename = "X-Scope-OrgID", alias = "x-scope-orgid")]
    Mimir,
    #[serde(rename = "THANOS-TENANT", alias = "thanos-tenant")]
    Thanos,
}

pub struct Envelopes;

impl Dialect for Envelopes {
    fn failure(&self, response: &Response) -> Option<Failure> {
        #[derive(Deserialize)]
        struct Verdict {
            status: String,
            #[serde(rename = "errorType")]
            kind: Option<String>,
            error: Option<String>,
        }
        // A large reply is a result, and is worth parsing only once.
        let verdict = Some(response).filter(|it| it.body.len() < 1 << 16).and_then(|it| it.json::<Verdict>().ok());
        let Some(Verdict { kind, error, .. }) = verdict.filter(|it| it.status == "error") else {
            return (!response.is_success()).then(|| response.failure(None));
        };
        let failure = response.failure(error);
        Some(if kind.as_deref() == Some("timeout") {
            Failure { kind: FailureKind::Timeout, ..failure }
        } else {
            failure
        })
    }
}

#[derive(Deserialize)]
pub struct Envelope {
    data: Data,
    warnings: Option<Vec<String>>,
    /// VictoriaMetrics says so when one of its storage nodes did not answer.
    #[serde(default, rename = "isPartial")]
    is_partial: bool,
}

#[derive(Deserialize)]
struct Data {
    result: Option<Vec<Row>>,
}

#[derive(Deserialize)]
pub struct Row {
    #[serde(default)]
    pub metric: BTreeMap<String, String>,
    /// The finite ones, in time order.
    #[serde(default, rename = "values", deserialize_with = "samples")]
    pub samples: Vec<Sample>,
    histograms: Option<IgnoredAny>,
}

fn samples<'de, D: Deserializer<'de>>(values: D) -> Result<Vec<Sample>, D::Error> {
    let sample = |(seconds, value): (f64, String)| {
        let time = DateTime::from_timestamp_millis((seconds * 1000.0).round() as i64)?;
        Some(Sample { time, value: value.parse().ok().filter(|value: &f64| value.is_finite())? })
    };
    let mut samples: Vec<_> = Vec::deserialize(values)?.into_iter().filter_map(sample).collect();
    samples.sort_by_key(|sample| sample.time);
    samples.dedup_by_key(|sample| sample.time);
    Ok(samples)
}

impl Row {
    /// An empty label is an absent one.
    pub fn label(&self, name: &str) -> Option<&str> {
        self.metric.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }
}

pub struct Matrix(Arc<Reply<Envelope>>);

impl Matrix {
    pub fn rows(&self) -> &[Row] {
        self.0.body.data.result.as_deref().unwrap_or_default()
    }

    /// A success may lack what a store did not answer, and says so only here.
    pub fn gaps(&self) -> impl Iterator<Item = Shortfall> {
        let Envelope { warnings, is_partial, .. } = &self.0.body;
        let warnings = warnings.iter().flatten().filter(|it| !it.starts_with("PromQL info")).take(MOST_WARNINGS);
        let partial = is_partial.then(|| "the reply is partial".to_owned());
        let native = self.rows().iter().any(|row| row.histograms.is_some());
        let native = native.then(|| Shortfall::new(GapReason::Unreadable, "a query gave histograms, and not numbers"));
        let cuts = warnings.map(|warning| format!("the reply may be incomplete: {warning}")).chain(partial);
        cuts.map(|detail| Shortfall::new(GapReason::Truncated, detail)).chain(native)
    }
}

impl Prometheus {
    pub(super) async fn range(&self, query: &str, grid: Grid, freshness: Freshness) -> Answer<Matrix> {
        let [start, end, step] = [grid.start, grid.end, grid.step].map(|seconds| seconds.to_string());
        let fields = [("query", query), ("start", &start), ("end", &end), ("step", &step), ("timeout", TIMEOUT)];
        let call = Call::post(["api", "v1", "query_range"]).form(fields).freshness(freshness);
        self.api.json(self.for_tenant(call)).await.map(Matrix).map_err(|failure| match is_too_large(&failure) {
            true => Failure::new(failure.kind, format!("{}; narrow it with `labels` in [prometheus]", failure.message)),
            false => failure,
        })
    }

    /// The series that the server has ever held, as rows without samples. Only its index is read.
    pub(super) async fn ever(&self, selectors: &[String], now: Time) -> Answer<Vec<Row>> {
        #[derive(Deserialize)]
        struct Listing {
            data: Option<Vec<BTreeMap<String, String>>>,
        }
        // VictoriaMetrics takes a start of 0 for none, and then looks at one day.
        let call = Call::get(["api", "v1", "series"]).query("start", 1).query("end", now.timestamp());
        let call = selectors.iter().fold(call, |call, selector| call.query("match[]", selector));
        let reply = self.api.json::<Listing>(self.for_tenant(call)).await?;
        let sets = reply.body.data.iter().flatten().cloned();
        Ok(sets.map(|metric| Row { metric, samples: Vec::new(), histograms: None }).collect())
    }

    fn for_tenant(&self, call: Call) -> Call {
        let header = match self.settings.tenant_header {
            TenantHeader::Mimir => "x-scope-orgid",
            TenantHeader::Thanos => "thanos-tenant",
        };
        call.tenant(header, self.settings.tenant.as_deref())
    }
}

/// For our limit on a reply, or for the server's on a query.
pub fn is_too_large(failure: &Failure) -> bool {
    is_oversized(failure) || failure.message.contains("too many samples")
}
