//! From the look that a model chose to the call that takes it.

use sentinel_domain::{
    event::Event,
    model::{Look, Probe},
    observation::Resource,
    tool::{ToolRequest, inputs::*},
};

use super::Outlook;
use crate::{
    plan::focus,
    turn::{State, Turn},
};

impl<S: State> Turn<'_, S> {
    pub(crate) fn take_look(&mut self, look: &Look, outlook: &Outlook, reason: &str) {
        let look = Look { service: look.service.clone().or_else(|| outlook.own.clone()), ..look.clone() };
        let (ledger, source) = (self.state.ledger(), look.probe.source());
        let is_news =
            |fingerprint| !ledger.asked.contains(&fingerprint) && !outlook.made_elsewhere.contains(&fingerprint);
        let is_there = self.policy.may_have(source) && !ledger.findings.lacks(source);
        // The handle is to deny it, which audits it as it would any other denial.
        let is_foreign = outlook.own.is_some() && look.service != outlook.own;
        let request = request(&look, outlook, self.policy.change_lookback);
        let request = request.filter(|it| is_foreign || (is_there && is_news(it.fingerprint())));
        let call =
            request.map(|it| (self.call_id(&it.tool, &format!("{} chosen {}", ledger.step, it.fingerprint())), it));
        self.emit(Event::ModelLooked { look, call_id: call.as_ref().map(|it| it.0.clone()) });
        if let Some((call_id, request)) = call {
            self.make_call(call_id, request, source, reason);
        }
    }
}

/// `None` if it needs a service and has none.
fn request(look: &Look, outlook: &Outlook, change_lookback: chrono::TimeDelta) -> Option<ToolRequest> {
    let Outlook { alert, window, onset, .. } = outlook;
    let (window, onset, start) = (*window, *onset, onset.unwrap_or(alert.at).min(window.end));
    let focus = Focus { service: look.service.clone(), ..focus(alert, window, onset) };
    let day = sentinel_domain::Window::new(window.start.min(focus.alert_at - change_lookback), window.end);
    let changes = Focus { window: day, onset: None, ..focus.clone() };
    let service = look.service.clone();
    Some(match look.probe {
        Probe::QueryMetricsRange => ToolRequest::new(&QueryMetricsRange { focus }),
        Probe::FetchServiceLogs => ToolRequest::new(&FetchServiceLogs { focus }),
        Probe::GetDistributedTraces => ToolRequest::new(&GetDistributedTraces { focus }),
        Probe::GetServiceDependencies => ToolRequest::new(&GetServiceDependencies { focus }),
        Probe::CheckPodHealth => ToolRequest::new(&CheckPodHealth { focus }),
        Probe::GetDeployHistory => ToolRequest::new(&GetDeployHistory { focus: changes }),
        Probe::GetFeatureFlags => ToolRequest::new(&GetFeatureFlags { focus: changes }),
        Probe::CheckDbSlowQueries => {
            ToolRequest::new(&CheckDbSlowQueries { service: service?, window, onset, statements: Vec::new() })
        }
        Probe::CheckDbLocks => ToolRequest::new(&CheckDbLocks { service: service?, window }),
        Probe::ReadFlameGraph => {
            ToolRequest::new(&ReadFlameGraph { service: service?, resource: Resource::Cpu, window, onset: start })
        }
        Probe::FetchAlertingRules => ToolRequest::new(&FetchAlertingRules { service: service? }),
        Probe::ReadQueueDepth => ToolRequest::new(&ReadQueueDepth { service: service?, window, onset: start }),
    })
}
