//! Builders. Times are in minutes from the alert.

use chrono::TimeDelta;
use sentinel_analysis::{Case, correlate};
use sentinel_domain::{
    ContextId, ServiceName, Time, Window,
    conclusion::{Conclusion, ServiceReport},
    evidence::{Evidence, EvidenceGap, GapReason, Provenance, Shortfall, Source},
    finding::*,
    observation::{ChangeKind, Dependency},
    tool::inputs::Focus,
    trigger::Alert,
};

pub fn at(minutes: impl Into<f64>) -> Time {
    Time::UNIX_EPOCH + TimeDelta::days(20_000) + TimeDelta::milliseconds((minutes.into() * 60_000.0).round() as i64)
}

pub fn hours(length: i32) -> Window {
    Window::new(at(-60 * length), at(0))
}

pub fn focus() -> Focus {
    Focus { service: None, namespace: None, window: hours(1), alert_at: at(0), onset: Some(at(-5)) }
}

pub fn reasons(shortfalls: &[Shortfall]) -> Vec<GapReason> {
    shortfalls.iter().map(|shortfall| shortfall.reason).collect()
}

/// A Case under construction. The alert is on `web`.
#[derive(Clone)]
pub struct Incident {
    pub alert: Alert,
    pub evidence: Vec<Evidence>,
    pub gaps: Vec<EvidenceGap>,
    pub reports: Vec<ServiceReport>,
}

impl Incident {
    pub fn new(calls: &[(&str, &str)]) -> Self {
        let alert =
            Alert { title: "slow".into(), at: at(0), service: Some("web".into()), namespace: None, signal: None };
        let dependencies = calls.iter().map(|(a, b)| Dependency { caller: (*a).into(), callee: (*b).into() }).collect();
        Self { alert, evidence: Vec::new(), gaps: Vec::new(), reports: Vec::new() }
            .with(Source::Topology, CallGraph { service: None, dependencies })
    }

    pub fn with(mut self, source: Source, finding: impl Into<Finding>) -> Self {
        let provenance = Provenance {
            receipt: None,
            link: None,
            provider: "test".into(),
            tool: "t".into(),
            call_id: "c".into(),
            context_id: ContextId::parent(),
        };
        self.evidence.push(Evidence::new(finding.into(), source, hours(1), provenance));
        self
    }

    pub fn gap(mut self, source: Source, service: Option<&str>, reason: GapReason) -> Self {
        let service = service.map(ServiceName::new);
        self.gaps.push(EvidenceGap { source, service, reason, detail: "".into(), tool: "t".into() });
        self
    }

    pub fn rose(self, service: &str, metric: &str, usual: f64, during: f64) -> Self {
        self.with(Source::Metrics, anomaly(service, metric, usual, during))
    }

    pub fn slow(self, service: &str) -> Self {
        self.rose(service, "latency_p95", 0.05, 2.0)
    }

    pub fn steady(self, service: &str) -> Self {
        self.with(Source::Metrics, MetricsSteady { service: service.into(), metrics: vec!["latency_p95".into()] })
    }

    pub fn waits(self, service: &str, callee: &str) -> Self {
        self.with(Source::Traces, wait(service, callee))
    }

    pub fn spends(self, service: &str) -> Self {
        let slow = SlowOperation {
            service: service.into(),
            operation: "GET /items".into(),
            statement: None,
            usual_seconds: Some(0.01.into()),
            during_seconds: 1.9.into(),
            spans: 40,
            part: None,
        };
        self.with(Source::Traces, slow)
    }

    pub fn deployed(self, service: &str, version: &str, minutes: i32) -> Self {
        self.with(Source::Changes, deploy(service, version, minutes))
    }

    /// `worse` is the metric in which the version regressed, if it did.
    pub fn compared(self, service: &str, version: &str, worse: Option<&str>) -> Self {
        let regression = worse.map(|metric| Regression { metric: metric.into(), old: 1.0.into(), new: 9.0.into() });
        self.with(
            Source::Metrics,
            VersionComparison { service: service.into(), version: version.into(), regression, old_pods: None },
        )
    }

    pub fn case(&self) -> Case<'_> {
        Case { alert: &self.alert, evidence: &self.evidence, gaps: &self.gaps, reports: &self.reports }
    }

    /// Also checks what every Conclusion promises.
    pub fn conclude(&self) -> Conclusion {
        use sentinel_domain::conclusion::Confidence::{High, Insufficient};
        let it = correlate(self.case());
        assert_eq!(it.diagnosis.is_none(), it.confidence == Insufficient);
        assert!(it.diagnosis.is_some() || it.implicated_deploy.is_none());
        assert_eq!(it.next_evidence.is_empty(), it.confidence == High);
        assert!(it.conflicts.is_empty() || it.confidence < High);
        let mut cited: Vec<_> = it.suspects.iter().map(|suspect| &suspect.citations).collect();
        cited.extend(it.ruled_out.iter().map(|entry| &entry.citations));
        if let Some(diagnosis) = &it.diagnosis {
            let steps = diagnosis.inferences.iter().chain(&diagnosis.contributing_factors);
            cited.extend(steps.map(|step| &step.citations).chain([&diagnosis.citations]));
        }
        for ids in cited {
            assert!(!ids.is_empty() && ids.iter().all(|id| self.evidence.iter().any(|evidence| evidence.id == *id)));
        }

        let mut other = self.clone();
        other.evidence.extend(self.evidence.clone());
        fastrand::Rng::with_seed(7).shuffle(&mut other.evidence);
        other.evidence.iter_mut().for_each(|evidence| evidence.claim = "blame the cache".into());
        other.gaps.reverse();
        assert_eq!(correlate(other.case()), it, "order, repeats and claim text must not matter");
        it
    }
}

pub fn anomaly(service: &str, metric: &str, usual: f64, during: f64) -> MetricAnomaly {
    MetricAnomaly {
        service: service.into(),
        instance: None,
        metric: metric.into(),
        shape: Shape::Step,
        usual: usual.into(),
        during: during.into(),
        score: 100.0.into(),
        onset: at(-5),
        ended: None,
    }
}

pub fn leak(service: &str) -> MetricAnomaly {
    MetricAnomaly { shape: Shape::Ramp, onset: at(-178), ..anomaly(service, "memory_ratio", 0.3, 0.97) }
}

pub fn wait(service: &str, callee: &str) -> WaitsOnCallee {
    let (usual_seconds, during_seconds) = (0.02.into(), 1.9.into());
    WaitsOnCallee {
        service: service.into(),
        callee: callee.into(),
        usual_seconds,
        during_seconds,
        in_transit: false,
        part: None,
    }
}

pub fn deploy(service: &str, version: &str, minutes: i32) -> ChangeMade {
    ChangeMade {
        service: service.into(),
        kind: ChangeKind::Deploy,
        time: at(minutes),
        version: Some(version.into()),
        previous_version: Some("v1".into()),
        instances: Vec::new(),
        setting: None,
    }
}
