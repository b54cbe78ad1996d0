//! `sentinel trigger`: checks a receiver, sends it the webhook that PagerDuty would, and follows what comes of it.

use std::time::Duration;

use chrono::Utc;
use reqwest::StatusCode;
use sentinel_domain::{
    ExternalId, InvestigationId, Name, Redacted, lifecycle::Status, time::clock, trigger::Kind as Triggered,
};
use sentinel_engine::StatusView;
use sentinel_providers::pagerduty::webhook::{self, Urgency};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::status;
use crate::{
    client::{self, Client, Options},
    config,
    fault::Fault,
    preflight::receiver::{self, Kind, Setback},
    terminal,
};

const LOOK_EVERY: Duration = Duration::from_millis(500);
/// Enough for the service to restart.
const MOST_FAILED_LOOKS: u32 = 60;

#[derive(clap::Args)]
pub struct Arguments {
    /// The PagerDuty Incident. Approvers are found only for one that exists
    #[arg(long, value_name = "ID", value_parser = client::id::<ExternalId>)]
    incident: ExternalId,
    /// Its service, by name or PagerDuty id [default: the one that PagerDuty gives the Incident]
    #[arg(long, value_name = "NAME", value_parser = client::id::<Name>)]
    service: Option<Name>,
    /// Its title
    #[arg(long)]
    title: Option<String>,
    /// Its urgency
    #[arg(long, default_value = "high", value_name = "high|low", value_parser = urgency)]
    urgency: Urgency,
    /// Print the Investigation's id as soon as the webhook is stored
    #[arg(long)]
    no_follow: bool,
    #[command(flatten)]
    options: Options,
}

fn urgency(word: &str) -> Result<Urgency, serde_json::Error> {
    serde_json::from_value(word.trim().to_lowercase().into())
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Answer {
    Started(Started),
    Ignored { ignored: bool, reason: Redacted },
}

#[derive(Serialize, Deserialize)]
struct Started {
    investigation_id: InvestigationId,
}

pub async fn run(arguments: Arguments) -> Result<(), Fault> {
    let Arguments { incident, options, .. } = &arguments;
    let (client, body) = (Client::even_without_token(options)?, body(&arguments));
    let signature = config::secret("PAGERDUTY_WEBHOOK_SECRET")?.map(|secret| webhook::sign(&secret, body.as_bytes()));

    let findings = receiver::check(&client).await;
    if let Some(setback) = &findings.failure {
        terminal::show(&findings, options.json, |page| terminal::connectivity(&findings.connectivity, page))?;
        return Err(Fault::failed(format!("nothing was sent: {setback}")));
    }
    let stop = |setback: Setback| {
        terminal::show(&json!({"failure": setback}), options.json, |_| String::new())?;
        Err(Fault::failed(setback))
    };
    let started = match send(&client, signature, body).await {
        Ok(started) => started,
        Err(setback) => return stop(setback),
    };
    let id = &started.investigation_id;
    if arguments.no_follow {
        return terminal::show(&started, options.json, |_| id.to_string());
    }
    terminal::note(format_args!("Incident {incident} is Investigation {id}. Following it; Ctrl-C stops only that."));
    let status = match follow(&client, id, incident).await {
        Ok(status) => status,
        Err(setback) => return stop(setback),
    };
    status::show(&status, options)?;
    if let Some(at) = status.next_collection_at {
        let again = status::command_line(&["status", id.as_str()], options);
        terminal::note(format_args!("It collects again at {}. For its answer then:\n    {again}", clock(at)));
    }
    Ok(())
}

fn body(Arguments { incident, service, title, urgency, .. }: &Arguments) -> String {
    let (title, service) = (title.as_deref().unwrap_or_default(), service.as_deref().unwrap_or_default());
    webhook::triggered(incident, title, service, *urgency, Utc::now())
}

async fn send(client: &Client, signature: Option<String>, body: String) -> Result<Started, Setback> {
    let advice = if signature.is_some() { "differs from the receiver's" } else { "is not set here" };
    let reply = client.deliver("pagerduty", signature.map(|it| (webhook::SIGNATURE_HEADER, it)), body).await?;
    let refused = |why: String| Setback::new(Kind::Refused, format!("the webhook was refused: {why}"));
    match (reply.json().filter(|_| reply.status.is_success()), reply.problem()) {
        (Some(Answer::Started(started)), _) if client::id::<Name>(&started.investigation_id).is_ok() => Ok(started),
        (Some(Answer::Ignored { ignored: true, reason }), _) => {
            Err(Setback::new(Kind::Ignored, format!("the receiver ignores this Incident: {reason}")))
        }
        _ if reply.status == StatusCode::UNAUTHORIZED => Err(refused(format!("PAGERDUTY_WEBHOOK_SECRET {advice}"))),
        (_, Some(problem)) if !reply.status.is_success() => Err(refused(problem.to_string())),
        _ => Err(receiver::unexpected("/webhooks/pagerduty", &reply)),
    }
}

/// Until it needs a person, has ended, or has an answer and is waiting to collect again.
async fn follow(client: &Client, id: &InvestigationId, incident: &ExternalId) -> Result<StatusView, Setback> {
    let (mut failed_looks, mut other_looks) = (0, 0);
    loop {
        match look(client, id).await {
            Ok(status) if status.id == *id && status.kind == Triggered::Incident && status.external_id == *incident => {
                let is_between = status.confidence.is_some() && status.next_collection_at.is_some();
                if status.status != Status::Running || is_between {
                    return Ok(status);
                }
                failed_looks = 0;
            }
            // A Watch that the Incident takes over shows as a Watch until it has read its inbox.
            Ok(status) if status.id == *id && status.kind == Triggered::Watch && other_looks < MOST_FAILED_LOOKS => {
                other_looks += 1;
            }
            Ok(other) => {
                let wrong = format!("the status of {id} is about {}, not Incident {incident}", other.external_id);
                return Err(Setback::new(Kind::MalformedReply, wrong));
            }
            Err(Setback { kind: Kind::Unreachable | Kind::NotReady, .. }) if failed_looks < MOST_FAILED_LOOKS => {
                failed_looks += 1;
            }
            Err(Setback { kind, message }) => {
                return Err(Setback::new(kind, format!("Investigation {id} cannot be followed: {message}")));
            }
        }
        tokio::time::sleep(LOOK_EVERY).await;
    }
}

async fn look(client: &Client, id: &InvestigationId) -> Result<StatusView, Setback> {
    let reply = client.look(&["investigations", id]).await?;
    reply.json().filter(|_| reply.status.is_success()).ok_or_else(|| receiver::unexpected("its status", &reply))
}
