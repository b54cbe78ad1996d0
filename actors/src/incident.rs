//! Follows an Incident through deliveries that may come twice, at once or out of order.

use chrono::Utc;
use sentinel_domain::{
    Digest, ExternalId, InvestigationId, ServiceName, Time,
    approval::Principal,
    command::{Command, Verdict},
    trigger::{Alert, Incident, IncidentChange, Kind, Trigger},
};
use sentinel_store::{Admitted, Store, StoreError};

use crate::{Runtime, RuntimeError};

/// One delivery about an Incident.
pub struct IncidentNews {
    pub incident: Incident,
    pub alert: Alert,
    /// As the paging system names it. A recent Watch on it is promoted.
    pub service: Option<ServiceName>,
    /// `None` when the Incident was triggered. The digest is the same for every copy of this delivery.
    pub change: Option<(IncidentChange, Digest)>,
    pub at: Time,
}

impl Runtime {
    /// Stores the news, and gives the Incident's Investigation. The end of an Incident that has none starts none.
    pub async fn follow_incident(&self, news: IncidentNews) -> Result<Option<InvestigationId>, StoreError> {
        let IncidentNews { incident, alert, service, change, at } = news;
        let (store, note) = (self.store(), early_resolution(&incident.id));
        let id = if matches!(change, Some((IncidentChange::Resolved, _))) {
            // A trigger may still be on its way. The note is looked for after it is admitted, and we look for its
            // Investigation after the note is written, so at least one of us sees the other.
            if store.find(Kind::Incident, &incident.id).await?.is_none() {
                store.write_note_once(&note, &at.to_rfc3339()).await?;
            }
            let Some(id) = store.find(Kind::Incident, &incident.id).await? else { return Ok(None) };
            id
        } else {
            let Admitted { id, created } = self.admit(Trigger::Incident(incident), alert, service).await?;
            // The Parent of a new one looks before its first turn, which spares a storm a read for each delivery.
            if !created {
                self.pass_on_early_resolution(&id, &note).await?;
            }
            id
        };
        if let Some((change, delivery)) = change {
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

    /// A request often lapses because of a handover, so whoever is on call by now may ask for a fresh one too. That
    /// gives no authority: the fresh request looks its approvers up for itself.
    pub async fn renew(&self, id: &InvestigationId, by: Principal) -> Result<Verdict, RuntimeError> {
        let status = self.status(id).await?;
        let is_on_call = match (&by, &self.sources().paging) {
            (Principal::Person { approver: Some(user), .. }, Some(paging))
                if status.renewable && !status.authorized_approvers.contains(user) =>
            {
                paging.on_call(&status.external_id).await.is_ok_and(|roster| roster.confirmed_users().contains(user))
            }
            _ => false,
        };
        self.ask(id, if is_on_call { Command::RenewOnCall { by } } else { Command::Renew { by } }).await
    }

    async fn pass_on_early_resolution(&self, id: &InvestigationId, note: &str) -> Result<(), StoreError> {
        let Some((command, dedupe)) = noted_resolution(self.store(), note).await? else { return Ok(()) };
        self.tell(id, command, dedupe).await
    }
}

/// Puts in the inbox a resolve that came before the Incident's trigger, if there was one.
pub(crate) async fn catch_up(store: &Store, id: &InvestigationId, incident: &Incident) -> Result<(), StoreError> {
    if let Some((command, dedupe)) = noted_resolution(store, &early_resolution(&incident.id)).await? {
        store.deliver(id, command, Some(dedupe), Utc::now()).await?;
    }
    Ok(())
}

async fn noted_resolution(store: &Store, note: &str) -> Result<Option<(Command, Digest)>, StoreError> {
    let at = store.read_note(note).await?.and_then(|at| at.parse().ok());
    Ok(at.map(|at| (Command::IncidentChanged { change: IncidentChange::Resolved, at }, Digest::of(&note))))
}

fn early_resolution(incident: &ExternalId) -> String {
    format!("resolved/{incident}")
}
