//! What starts an Investigation. A trigger is stored before it is acknowledged.

use actix_web::{HttpRequest, HttpResponse, web::Payload};
use chrono::Utc;
use schemars::JsonSchema;
use sentinel_domain::{
    Digest, ExternalId, InvestigationId, Metric, Name, Redacted, ServiceName, Time, text,
    trigger::{Alert, IncidentChange, Kind, Trigger},
};
use sentinel_providers::pagerduty::webhook::{self, BadSignature, Webhook};
use serde::{Deserialize, Serialize};

use super::{Problem, Service, Shared, auth::Caller, body, subject::Subject};
use crate::config::Page;

pub async fn pagerduty(request: HttpRequest, service: Shared, payload: Payload) -> Result<HttpResponse, Problem> {
    let bytes = body::bytes(payload, webhook::MAX_BODY_BYTES).await?;
    let signatures = request.headers().get_all(webhook::SIGNATURE_HEADER).filter_map(|value| value.to_str().ok());
    let signatures = signatures.collect::<Vec<_>>().join(",");
    let verified = match &service.environment.pagerduty_webhook_secret {
        Some(secret) => webhook::verify(secret, Some(&signatures), &bytes),
        None if service.environment.is_production => Err(BadSignature),
        None => Ok(()),
    };
    verified.map_err(Problem::bad_signature)?;

    let now = Utc::now();
    let Webhook::Incident(event) = webhook::parse(&bytes, now).map_err(Problem::malformed)? else {
        return Ok(accepted(None));
    };
    let Subject { service: about, aliases } = service.subject_of(&event).await?;
    let page =
        Page { service: about.as_ref(), aliases: aliases.each_ref().map(Option::as_deref), urgency: event.urgency };
    // A resolve starts nothing, and must be remembered in case the trigger that it overtook is let in.
    if let Some(reason) = service.filters.objection(&page)
        && event.change != Some(IncidentChange::Resolved)
        && service.runtime.store().find(Kind::Incident, &event.incident.id).await?.is_none()
    {
        tracing::info!(incident = %event.incident.id, %reason, "an Incident is ignored");
        return Ok(Taken::Ignored { ignored: true, reason: Some(reason.to_string()) }.reply());
    }

    let delivery = || event.event_id.as_ref().map_or_else(|| Digest::of_bytes(&bytes), Digest::of);
    let news = sentinel_actors::IncidentNews {
        incident: event.incident,
        service: about.clone(),
        alert: service.alert_for(Alert { service: about, ..event.alert }),
        change: event.change.map(|change| (change, delivery())),
        at: event.occurred_at.unwrap_or(now),
    };
    Ok(accepted(service.runtime.follow_incident(news).await?))
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Watch {
    #[serde(alias = "watch_id", alias = "external_id")]
    id: Option<ExternalId>,
    title: Option<Redacted>,
    at: Option<Time>,
    service: Option<ServiceName>,
    namespace: Option<Name>,
    signal: Option<Metric>,
}

pub async fn watch(_: Caller, service: Shared, payload: Payload) -> Result<HttpResponse, Problem> {
    let watch: Watch = body::json(payload).await?;
    let at = watch.at.unwrap_or_else(Utc::now);
    // Without an id, a repeat within the hour is the same Watch, and a later one is news.
    let derived = || format!("watch-{}", Digest::of(&(&watch, at.timestamp() / 3600)).short(12)).into();
    let id = watch.id.clone().filter(|id| !id.is_empty()).unwrap_or_else(derived);

    let Watch { title, service: about, namespace, signal, .. } = watch;
    let about = about.filter(|name| !name.is_empty()).map(|name| service.catalogue.meant(&name));
    let title = title.filter(|title| !title.is_empty()).or_else(|| about.as_ref().map(|name| text!("Watch on {name}")));
    let title = title.ok_or_else(|| Problem::malformed("a Watch needs a \"title\" or a \"service\""))?;
    let alert = service.alert_for(Alert { title, at, service: about.clone(), namespace, signal });
    Ok(accepted(Some(service.runtime.admit(Trigger::Watch { id }, alert, about).await?.id)))
}

impl Service {
    pub(super) fn alert_for(&self, delivered: Alert) -> Alert {
        match &self.replayed_alert {
            Some(replayed) => Alert { title: delivered.title, ..replayed.clone() },
            None => delivered,
        }
    }
}

/// What became of a trigger.
#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Taken {
    Stored {
        investigation_id: InvestigationId,
        /// For a delivery of alerts, every Watch that it concerns.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        investigation_ids: Vec<InvestigationId>,
    },
    Ignored {
        ignored: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        reason: Option<String>,
    },
}

impl Taken {
    pub(super) fn reply(self) -> HttpResponse {
        HttpResponse::Accepted().json(self)
    }
}

fn accepted(id: Option<InvestigationId>) -> HttpResponse {
    let stored = |investigation_id| Taken::Stored { investigation_id, investigation_ids: Vec::new() };
    id.map_or(Taken::Ignored { ignored: true, reason: None }, stored).reply()
}
