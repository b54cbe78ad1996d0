//! Follows an Incident through deliveries that may come twice, at once or out of order.

use sentinel_domain::{
    Digest, ExternalId, InvestigationId, ServiceName, Time,
    approval::Principal,
    command::{Command, Verdict},
    trigger::{Alert, Incident, IncidentChange, Kind, Trigger},
};
use sentinel_store::StoreError;

use crate::{Runtime, RuntimeError};

/// One delivery about an Incident.
pub struct IncidentNews {
    pub incident: Incident,
    pub alert: Alert,
    /// As the paging system names it. A recent Watch on it is promoted.
    pub service: Option<ServiceName>,
    /// `None` when the Incident was triggered.
    pub change: Option<IncidentChange>,
    pub at: Time,
    /// The same for every copy of this delivery.
    pub delivery: Digest,
}

impl Runtime {
    /// Stores the news, and gives the Incident's Investigation. The end of an Incident that has none starts none.
    pub async fn follow_incident(&self, news: IncidentNews) -> Result<Option<InvestigationId>, StoreError> {
        let IncidentNews { incident, alert, service, change, at, delivery } = news;
        let (store, note) = (self.store(), early_resolution(&incident.id));
        let id = if change == Some(IncidentChange::Resolved) {
            // A trigger may still be on its way. It looks for this note after it is admitted, and we look for its
            // Investigation after the note is written, so at least one of us sees the other.
            if store.find(Kind::Incident, &incident.id).await?.is_none() {
                store.write_note_once(&note, &at.to_rfc3339()).await?;
            }
            let Some(id) = store.find(Kind::Incident, &incident.id).await? else { return Ok(None) };
            id
        } else {
            let id = self.admit(Trigger::Incident(incident), alert, service).await?.id;
            self.pass_on_early_resolution(&id, &note).await?;
            id
        };
        if let Some(change) = change {
            // A sender that reuses an event id must not make a resolve look like a copy of an acknowledgement.
            self.tell(&id, Command::IncidentChanged { change, at }, Digest::of(&(delivery, change))).await?;
        }
        Ok(Some(id))
    }

    /// A person promotes a Watch. The Incident that they name may already be over.
    pub async fn promote(
        &self,
        id: &InvestigationId,
        by: Principal,
        incident: Option<Incident>,
    ) -> Result<Verdict, RuntimeError> {
        let verdict = self.ask(id, Command::Promote { by, incident: incident.clone() }).await;
        if let Some(incident) = incident
            && self.store().find(Kind::Incident, &incident.id).await?.as_ref() == Some(id)
        {
            self.pass_on_early_resolution(id, &early_resolution(&incident.id)).await?;
        }
        verdict
    }

    async fn pass_on_early_resolution(&self, id: &InvestigationId, note: &str) -> Result<(), StoreError> {
        let Some(at) = self.store().read_note(note).await?.and_then(|at| at.parse().ok()) else { return Ok(()) };
        self.tell(id, Command::IncidentChanged { change: IncidentChange::Resolved, at }, Digest::of(&note)).await
    }
}

fn early_resolution(incident: &ExternalId) -> String {
    format!("resolved/{incident}")
}
