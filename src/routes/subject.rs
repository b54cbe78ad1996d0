//! Which service an Incident is about. Its mode depends on that, and later pages join the Investigation as it is.

use std::time::Duration;

use actix_web::http::StatusCode;
use sentinel_domain::{Name, ServiceName, observation::PagedService, trigger::Kind};
use sentinel_providers::{pagerduty::webhook::IncidentEvent, source::Answer};

use super::{Problem, Service};
use crate::naming;

/// PagerDuty waits 5 s for the reply to a delivery.
const DELIVERY_DEADLINE: Duration = Duration::from_secs(2);
const BY_HAND_DEADLINE: Duration = Duration::from_secs(15);

pub struct Subject {
    /// As the catalogue names it.
    pub service: Option<ServiceName>,
    /// The id and the name of its PagerDuty service.
    pub aliases: [Option<Name>; 2],
}

impl Service {
    /// Only an event that was sent by hand can be refused.
    pub(super) async fn subject_of(&self, event: &IncidentEvent) -> Result<Subject, Problem> {
        let stated = self.subject(event.service_id.clone(), event.alert.service.as_deref().map(Name::new));
        let is_settled = self.replayed_alert.is_some()
            || (stated.service.is_some() && !event.is_by_hand)
            || self.runtime.store().find(Kind::Incident, &event.incident.id).await?.is_some();
        if is_settled {
            return Ok(stated);
        }
        if event.is_by_hand {
            return self.check(event, stated).await;
        }
        let real = self.look_up(event, DELIVERY_DEADLINE).await.inspect_err(|failure| {
            tracing::warn!(incident = %event.incident.id, %failure, "the service of an Incident could not be read");
        });
        Ok(real.ok().flatten().map_or(stated, |real| self.subject(Some(real.id), Some(real.name))))
    }

    /// A person's word counts only for an Incident of which PagerDuty says nothing.
    async fn check(&self, event: &IncidentEvent, stated: Subject) -> Result<Subject, Problem> {
        let (incident, typed) = (&event.incident.id, event.alert.service.as_ref());
        let refused = |why: String| Problem::new(StatusCode::UNPROCESSABLE_ENTITY, "unknown_service", why);
        let why_not = match self.look_up(event, BY_HAND_DEADLINE).await {
            Ok(Some(real)) => {
                let given = typed.map(|typed| naming::among(&self.catalogue, [&real], typed));
                let subject = self.subject(Some(real.id), Some(real.name));
                return match (given, &subject.service) {
                    (Some(given), Some(real)) if given != *real => Err(refused(format!(
                        "PagerDuty says that Incident {incident} is about {real}, not {given}; \
                         give --service {real}, or leave it out"
                    ))),
                    (given, None) => match given {
                        Some(_) => Ok(Subject { service: given, ..subject }),
                        None => Err(refused(format!("the service of Incident {incident} has no name; give --service"))),
                    },
                    _ => Ok(subject),
                };
            }
            Err(failure) if failure.kind.is_transient() => {
                let why =
                    format!("PagerDuty did not say which service Incident {incident} is about; try again ({failure})");
                return Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, "unknown_service", why));
            }
            Err(failure) => format!(" ({failure})"),
            Ok(None) => String::new(),
        };
        let lacking = || refused(format!("the service of Incident {incident} is not known; give --service{why_not}"));
        let meant = naming::meant(self.runtime.sources(), typed.ok_or_else(lacking)?).await;
        let meant = meant.map_err(|error| refused(format!("{error}, after --service")))?;
        Ok(Subject { service: Some(meant.service), ..stated })
    }

    async fn look_up(&self, event: &IncidentEvent, deadline: Duration) -> Answer<Option<PagedService>> {
        let Some(paging) = &self.runtime.sources().paging else { return Ok(None) };
        naming::within(deadline, paging.service_of(&event.incident.id)).await
    }

    fn subject(&self, id: Option<Name>, name: Option<Name>) -> Subject {
        Subject { service: self.catalogue.paged(id.as_deref(), name.as_deref()), aliases: [id, name] }
    }
}
