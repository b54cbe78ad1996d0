//! What to ask about one service. The Parent and the Service Investigators follow the same plan.

mod background;
mod leads;
mod scans;
pub(crate) mod storm;

pub(crate) use leads::follow_leads;
use sentinel_domain::{
    Digest, ServiceName, Time, Window,
    conclusion::CauseKind,
    finding::ChangeMade,
    observation::ChangeKind,
    tool::{ToolInput, ToolRequest, inputs::Focus},
    trigger::Alert,
};

use crate::{
    ledger::Findings,
    turn::{State, Turn},
};

/// How many of a service's deploys are looked into.
const MOST_DEPLOYS: usize = 3;

/// A line of inquiry into one service.
pub(crate) struct Inquiry<'a> {
    pub service: &'a ServiceName,
    pub alert: &'a Alert,
    pub window: Window,
    pub onset: Option<Time>,
    /// Calls that another context has made, and whose Findings this one already holds.
    pub made_elsewhere: &'a [Digest],
}

impl Inquiry<'_> {
    /// Whether the question has been answered.
    fn ask<S: State, I: ToolInput>(&self, turn: &mut Turn<'_, S>, input: I, reason: impl AsRef<str>) -> bool {
        let fingerprint = ToolRequest::new(&input).fingerprint();
        self.made_elsewhere.contains(&fingerprint) || turn.ask_by(fingerprint.as_str(), reason, |_| input).is_some()
    }

    fn focus(&self) -> Focus {
        Focus { service: Some(self.service.clone()), ..focus(self.alert, self.window, self.onset) }
    }

    fn start(&self) -> Time {
        self.onset.unwrap_or(self.alert.at)
    }

    fn all_deploys<'a>(&'a self, findings: &'a Findings) -> impl Iterator<Item = &'a ChangeMade> {
        findings
            .all::<ChangeMade>()
            .filter(|change| change.service == *self.service && change.kind == ChangeKind::Deploy)
    }

    /// The deploys nearest to the start of the fault. The last one before it is always among them.
    fn deploys(&self, findings: &Findings) -> Vec<ChangeMade> {
        let start = self.start();
        let mut deploys: Vec<_> = self.all_deploys(findings).cloned().collect();
        let last_before = deploys.iter().map(|deploy| deploy.time).filter(|time| *time <= start).max();
        deploys.sort_by_key(|deploy| (Some(deploy.time) != last_before, (deploy.time - start).abs()));
        deploys.truncate(MOST_DEPLOYS);
        deploys
    }
}

/// The close look at one service. Gives whether everything has been answered.
pub(crate) fn look_closely<S: State>(turn: &mut Turn<'_, S>, inquiry: &Inquiry<'_>) -> bool {
    let is_seen = scans::scan_service(turn, inquiry) & follow_leads(turn, inquiry);
    // When each resource moved is settled only once the rest is in.
    background::read_monitors(turn, inquiry)
        & background::read_release(turn, inquiry, is_seen)
        & (is_seen && background::read_profiles(turn, inquiry))
}

/// Looks for a mechanism that was at fault before, even where nothing now points to it. Without a `kind`, for any.
pub(crate) fn check_again<S: State>(
    turn: &mut Turn<'_, S>,
    inquiry: &Inquiry<'_>,
    kind: Option<CauseKind>,
    reason: &str,
) -> bool {
    use CauseKind::{DatabaseConnections, DatabaseLock, MissingIndex, SlowStatement};

    let is_in_database =
        kind.is_none_or(|it| matches!(it, MissingIndex | SlowStatement | DatabaseLock | DatabaseConnections));
    turn.motive = Some(reason.to_owned());
    let done = (!is_in_database || leads::ask_the_database(turn, inquiry)) & look_closely(turn, inquiry);
    turn.motive = None;
    done
}

/// A look across all services.
pub(crate) fn focus(alert: &Alert, window: Window, onset: Option<Time>) -> Focus {
    Focus { service: None, namespace: alert.namespace.clone(), window, alert_at: alert.at.min(window.end), onset }
}
