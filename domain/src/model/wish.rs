//! What a model may ask for. It names a tool and a service, and code supplies the rest of the input: a model that
//! could name a release or a window could tie any diff to any deploy.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{Function, FunctionCall, Said, arguments_given};
use crate::{
    EvidenceId, Name, Redacted, ServiceName,
    conclusion::Cited,
    evidence::Source,
    text,
    tool::{ToolInput, inputs::*},
};

const HYPOTHESIS: &str = "report_hypothesis";
const ANSWER: &str = "answer_question";
/// Further calls in one reply are only counted.
const MOST_CALLS: usize = 16;
const MOST_CITATIONS: usize = 12;
const MOST_SUMMARY_CHARS: usize = 1000;

macro_rules! probes {
    ($($input:ident, $needs_service:literal, $description:literal;)*) => {
        /// A tool that a model is offered.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "snake_case")]
        pub enum Probe {
            $($input,)*
        }

        impl Probe {
            pub const ALL: &[Self] = &[$(Self::$input,)*];

            fn entry(self) -> (&'static str, Source, bool, &'static str) {
                match self {
                    $(Self::$input => ($input::NAME, $input::SOURCE, $needs_service, $description),)*
                }
            }
        }
    };
}

probes! {
    QueryMetricsRange, false, "Find anomalies in metrics.";
    FetchServiceLogs, false, "Find new or surging log messages.";
    GetDistributedTraces, false, "Find where time is lost and where errors begin.";
    GetServiceDependencies, false, "List who calls whom.";
    CheckPodHealth, false, "Find unhealthy pods and nodes.";
    GetDeployHistory, false, "List deploys and configuration changes.";
    GetFeatureFlags, false, "List feature flag changes.";
    CheckDbSlowQueries, true, "Find database statements that slowed down.";
    CheckDbLocks, true, "Find database locks and a shortage of connections.";
    ReadFlameGraph, true, "Find functions that grew in the CPU profile.";
    FetchAlertingRules, true, "List the alert rules that are firing.";
    ReadQueueDepth, true, "See whether queues are growing.";
}

impl Probe {
    pub fn source(self) -> Source {
        self.entry().1
    }

    /// No vendor allows a dot in a function's name.
    fn name(self) -> String {
        self.entry().0.replace('.', "_")
    }

    pub fn function(self) -> Function {
        let (.., needs_service, description) = self.entry();
        let required: &[&str] = if needs_service { &["service"] } else { &[] };
        Function {
            name: self.name(),
            description,
            parameters: object(json!({"service": {"type": "string"}}), required),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Look {
    pub probe: Probe,
    /// `None` stands for all that the caller may read.
    pub service: Option<ServiceName>,
}

impl fmt::Display for Look {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}({})", self.probe.name(), self.service.as_deref().unwrap_or_default())
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Hypothesis {
    /// The service, node or namespace that it blames.
    pub subject: Name,
    pub summary: Redacted,
    pub citations: Vec<EvidenceId>,
}

/// One function call in a reply.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Wish {
    Look(Look),
    Hypothesis(Hypothesis),
    Answer(Cited),
    Unusable { call: Redacted, why: Redacted },
}

impl Wish {
    pub fn to_conclude() -> Function {
        let properties = json!({"subject": {"type": "string"}, "summary": {"type": "string"}, "citations": ids()});
        Function {
            name: HYPOTHESIS.to_owned(),
            description: "Name the service or node at fault, say why, and cite Evidence ids. It ends your work.",
            parameters: object(properties, &["subject", "summary", "citations"]),
        }
    }

    pub fn to_answer() -> Function {
        Function {
            name: ANSWER.to_owned(),
            description: "Answer the question, and cite Evidence ids.",
            parameters: object(json!({"summary": {"type": "string"}, "citations": ids()}), &["summary", "citations"]),
        }
    }

    pub fn all_in(Said { calls, rejected, .. }: Said) -> Vec<Self> {
        let beyond = calls.get(MOST_CALLS).map(|FunctionCall { name, arguments }| {
            let call = format!("{} more calls, from {name}({arguments}) on", calls.len() - MOST_CALLS);
            (call, "one reply has too many".to_owned())
        });
        let unusable = beyond.into_iter().chain(rejected).map(|(call, why)| Self::unusable(&call, &why));
        calls.iter().take(MOST_CALLS).map(|it| Self::read(&it.name, &it.arguments)).chain(unusable).collect()
    }

    fn unusable(call: &str, why: &str) -> Self {
        Self::Unusable { call: Redacted::at_most(300, call), why: Redacted::at_most(300, why) }
    }

    /// `arguments` is JSON.
    pub fn read(name: &str, arguments: &str) -> Self {
        let given = arguments_given(arguments);
        Self::checked(name, given).unwrap_or_else(|why| Self::unusable(&format!("{name}({given})"), &why))
    }

    fn checked(name: &str, arguments: &str) -> Result<Self, String> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Where {
            service: Option<Redacted>,
        }

        let bounded = |summary: Redacted, mut citations: Vec<EvidenceId>| {
            let mut seen = std::collections::BTreeSet::new();
            citations.retain(|id| seen.insert(id.clone()));
            citations.iter_mut().take(MOST_CITATIONS).for_each(|id| *id = masked(id));
            match (summary.is_empty(), citations.len() > MOST_CITATIONS) {
                (true, _) => Err("its summary is empty".to_owned()),
                (_, true) => Err(format!("it has more than {MOST_CITATIONS} citations")),
                _ => Ok(Cited { summary: Redacted::at_most(MOST_SUMMARY_CHARS, &*summary), citations }),
            }
        };
        if name == HYPOTHESIS {
            let Hypothesis { subject, summary, citations } = parsed(arguments)?;
            let Cited { summary, citations } = bounded(summary, citations)?;
            return Ok(Self::Hypothesis(Hypothesis { subject: masked(&subject), summary, citations }));
        }
        if name == ANSWER {
            return parsed(arguments).and_then(|it: Cited| bounded(it.summary, it.citations)).map(Self::Answer);
        }
        let probe = *Probe::ALL.iter().find(|it| it.name() == name).ok_or("no such tool is offered to a model")?;
        let service = parsed::<Where>(arguments)?.service.filter(|it| !it.is_empty()).map(|it| ServiceName::new(&*it));
        match (probe.entry().2, &service) {
            (true, None) => Err("its arguments do not fit: missing field `service`".to_owned()),
            _ => Ok(Self::Look(Look { probe, service })),
        }
    }

    pub fn in_words(&self) -> Redacted {
        match self {
            Self::Look(look) => text!("{look}"),
            Self::Hypothesis(it) => text!("{HYPOTHESIS}({}: {})", it.subject, it.summary),
            Self::Answer(it) => text!("{ANSWER}({})", it.summary),
            Self::Unusable { call, .. } => call.clone(),
        }
    }
}

fn parsed<T: DeserializeOwned>(arguments: &str) -> Result<T, String> {
    let object = serde_json::from_str(arguments).map_err(|_| "its arguments are not a JSON object")?;
    serde_json::from_value(Value::Object(object)).map_err(|error| format!("its arguments do not fit: {error}"))
}

/// A name is never redacted, but a model may put anything in one.
fn masked<T: for<'a> From<&'a str>>(name: &str) -> T {
    Redacted::new(name).as_str().into()
}

fn ids() -> Value {
    json!({"type": "array", "items": {"type": "string"}})
}

fn object(properties: Value, required: &[&str]) -> Value {
    let mut schema = json!({"type": "object", "properties": properties});
    if !required.is_empty() {
        schema["required"] = json!(required);
    }
    schema
}

#[cfg(test)]
mod tests {
    use super::*;

    fn why(name: &str, arguments: &str) -> String {
        match Wish::read(name, arguments) {
            Wish::Unusable { why, .. } => why.to_string(),
            other => panic!("{other:?} was taken"),
        }
    }

    #[test]
    fn absent_arguments_are_an_empty_object_and_are_checked_like_any_other() {
        for arguments in ["", " ", "null", "{}", r#"{"service": null}"#, r#"{"service": ""}"#] {
            let look = Look { probe: Probe::CheckPodHealth, service: None };
            assert_eq!(Wish::read("observe_check_pod_health", arguments), Wish::Look(look));
            assert!(why("observe_check_db_locks", arguments).contains("missing field `service`"));
        }
    }

    #[test]
    fn a_secret_in_any_argument_is_masked() {
        let secret = "password=hunter2";
        let arguments = json!({"subject": secret, "summary": secret, "citations": [secret]}).to_string();
        let look = Wish::read("observe_check_db_locks", &json!({"service": secret}).to_string());
        let all = [HYPOTHESIS, ANSWER, secret].map(|name| Wish::read(name, &arguments));
        assert!(!format!("{all:?} {look:?}").contains("hunter2"));
    }

    #[test]
    fn a_model_supplies_no_other_input_and_calls_nothing_that_is_not_offered() {
        assert!(why("observe_check_pod_health", r#"{"namespace": "staging"}"#).contains("unknown field `namespace`"));
        for name in ["infra_rollback_deployment", "comms_post_to_slack", "observe.check_pod_health", ""] {
            assert_eq!(why(name, "{}"), "no such tool is offered to a model");
        }
        for arguments in [r#"["api"]"#, r#"{"service": "a"#, &"[".repeat(100_000)] {
            assert_eq!(why("observe_check_pod_health", arguments), "its arguments are not a JSON object");
        }
    }
}
