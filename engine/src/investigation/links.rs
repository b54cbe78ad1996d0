//! Its place among the Incidents with the same cause. Only their lead has a card, and speaks in its thread.

use chrono::TimeDelta;
use sentinel_domain::{
    Digest, Name, Redacted, RequestId,
    approval::ApprovalRequest,
    command::Release,
    conclusion::{Conclusion, Subject},
    event::Event,
    figure::count,
    lifecycle::{Mode, Phase, Timer, TimerKind},
    link::{Joining, Link, LinkQuery, LinkReply, LinkedIncident, SettledRequest},
    message::{Line, Section},
    remediation::{Revision, Workload},
    text,
    tool::inputs::ShowCard,
};

use super::{Investigation, Stage, Turn, recommendation::requested_rollback};
use crate::Policy;

/// The pauses of one that is told to come back. After the last it goes ahead.
const WAITS_MILLISECONDS: [i64; 5] = [500, 1000, 2000, 4000, 8000];

/// How long a lead lets Incidents gather before it counts them again. The last pause repeats.
const RECOUNTS_SECONDS: [i64; 5] = [2, 5, 15, 30, 60];

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Links {
    pub link: Option<Link>,
    /// Asked, and not yet answered.
    pub query: Option<LinkQuery>,
    pub timer: Option<Timer>,
    /// The marker of the card that it keeps up to date.
    card: Option<Name>,
    has_tried_opening: bool,
    /// The collection whose conclusion the link rests on.
    joined_in: u32,
    /// How often it has been told to come back since it last joined.
    waits: usize,
    recounts: usize,
    is_due: bool,
    /// What the store was last told.
    can_lead: bool,
    has_unannounced_lock: bool,
    settled: Option<Box<SettledRequest>>,
    /// Those that it made or awaited.
    requests: Vec<RequestId>,
}

impl Investigation {
    pub(super) fn apply_to_links(&mut self, event: &Event) {
        let own_card = self.own_card();
        let links = &mut self.links;
        match event {
            Event::LinkSought { query } => {
                if let LinkQuery::Join(joining) = query {
                    (links.timer, links.is_due, links.can_lead) = (None, false, joining.can_lead);
                    links.has_unannounced_lock &= !joining.takes_lead;
                }
                links.query = Some(query.clone());
            }
            Event::LinkAnswered { reply } => self.apply_link_reply(reply),
            Event::TimerSet(timer) if timer.kind == TimerKind::Links => links.timer = Some(*timer),
            Event::TimerFired { kind: TimerKind::Links } => {
                (links.timer, links.is_due) = (None, true);
                links.recounts += usize::from(links.waits == 0);
            }
            Event::WorkloadLocked { .. } => links.has_unannounced_lock = true,
            Event::ApprovalDrafted { request } | Event::ApprovalAwaited { request } => {
                links.requests.push(request.id.clone());
            }
            // Events from before there were links have a card and no opening.
            Event::ToolCalled(call)
                if call.request.is::<ShowCard>() && links.link.is_none() && self.noted_mode != Some(Mode::DryRun) =>
            {
                links.card = Some(own_card);
            }
            _ => {}
        }
    }

    fn apply_link_reply(&mut self, reply: &LinkReply) {
        let own_card = self.own_card();
        let links = &mut self.links;
        links.query = None;
        match reply {
            LinkReply::Opening { granted } => {
                (links.has_tried_opening, links.card) = (true, granted.then_some(own_card))
            }
            LinkReply::NotYet => links.waits += 1,
            LinkReply::Joined { link, settled, .. } => {
                if link.lead == self.id {
                    links.card = Some(link.thread.clone());
                } else if links.card.take_if(|card| *card == link.thread).is_some() {
                    self.outbox.drop_card();
                }
                if self.collection.conclusion.is_some() {
                    links.joined_in = self.collection.number;
                }
                (links.link, links.waits) = (Some(link.clone()), 0);
                links.settled = settled.clone().or(links.settled.take());
            }
        }
    }

    fn own_card(&self) -> Name {
        format!("{}/card", self.id).into()
    }

    /// The marker of its card. One that has handed a card on must not use that marker for another.
    pub(super) fn card_marker(&self) -> Name {
        match (&self.links.card, &self.links.link) {
            (Some(card), _) => card.clone(),
            (None, Some(_)) => format!("{}/card-{}", self.id, self.collection.number).into(),
            (None, None) => self.own_card(),
        }
    }

    pub(super) fn thread_marker(&self) -> Name {
        self.links.link.as_ref().map_or_else(|| self.card_marker(), |link| link.thread.clone())
    }

    /// A rehearsal records a card of its own, and is never linked, so that it cannot silence a real one.
    pub(super) fn has_card(&self, policy: &Policy) -> bool {
        self.links.card.is_some() || self.mode(policy) == Mode::DryRun
    }

    /// The Investigation that speaks for this one.
    pub(super) fn other_lead(&self) -> Option<&Link> {
        self.links.link.as_ref().filter(|link| link.lead != self.id)
    }

    pub(super) fn link_in_words(&self) -> Option<Redacted> {
        self.other_lead().map(|link| text!("Linked to Investigation {}, which has the card and the thread.", link.lead))
    }

    pub(super) fn linked_incidents(&self) -> Option<Section> {
        let link = self.links.link.as_ref().filter(|link| link.lead == self.id && link.incidents > 1)?;
        let more = count(link.incidents - 1, "more Incident");
        let title = match self.on_show().0.conclusion.as_ref().is_some_and(|it| it.diagnosis.is_some()) {
            true => format!("{more} with this cause"),
            false => format!("{more} like this one, with no cause named"),
        };
        let line = |it: &LinkedIncident| Line { text: text!("{}: {}", it.external_id, it.title), link: it.url.clone() };
        Some(Section::titled(&title, link.others.iter().map(line)))
    }

    /// A release is the cause whatever mechanism was seen. Incidents that name none are held together by where they
    /// alerted, or a storm that also blinds the sources would post a card for each.
    fn cause(&self, conclusion: &Conclusion, policy: &Policy) -> Digest {
        let alert = &self.alert;
        let Some((subject, kind)) = conclusion.cause() else {
            let title = alert.service.is_none().then_some(&alert.title);
            return Digest::of(&(&alert.service, &alert.namespace, title, conclusion.all_clear.is_some()));
        };
        let namespace = match subject {
            Subject::Service(service) => {
                policy.catalogue.entry(service).and_then(|it| it.namespace.as_ref()).or(alert.namespace.as_ref())
            }
            Subject::Node(_) | Subject::Namespace(_) | Subject::Dataset(_) => None,
        };
        match &conclusion.implicated_deploy {
            Some(deploy) => Digest::of(&(&deploy.service, namespace, &deploy.version)),
            None => Digest::of(&(subject, namespace, kind)),
        }
    }
}

impl Turn<'_> {
    /// Asks the store whatever is due. `None` while the plan must wait for the answer.
    pub(super) fn keep_link(&mut self) -> Option<()> {
        if self.state.links.query.is_some() {
            return None;
        }
        if self.state.links.timer.is_some_and(|timer| timer.due <= self.now) {
            self.emit(Event::TimerFired { kind: TimerKind::Links });
        }
        let (state, links) = (&self.state, &self.state.links);
        let may_join = self.speaks_aloud() && state.finished.is_none() && state.phase != Phase::Received;
        let unlinked = state.collection.conclusion.as_ref().filter(|_| links.joined_in != state.collection.number);
        let query = match (unlinked, &links.link) {
            (_, None) if may_join && !links.has_tried_opening && links.card.is_none() => LinkQuery::Opening,
            (Some(_), _) if may_join && links.waits > 0 && links.timer.is_some() => return None,
            (Some(conclusion), _) if may_join => {
                let is_proposing =
                    state.phase == Phase::ResponseProposal && state.response.is_none() && state.timer.is_none();
                let deploy = conclusion.implicated_deploy.as_ref();
                LinkQuery::Join(Box::new(Joining {
                    would_ask: is_proposing
                        && deploy.is_some_and(|it| self.why_not_ask(conclusion.confidence, &it.service).is_none()),
                    may_wait: is_proposing && links.waits < WAITS_MILLISECONDS.len(),
                    ..self.joining(state.cause(conclusion, self.policy).id("cause").into())
                }))
            }
            (_, Some(link))
                if links.is_due
                    || links.has_unannounced_lock
                    || (link.lead == state.id && links.can_lead != self.can_lead()) =>
            {
                LinkQuery::Join(Box::new(self.joining(link.cause.clone())))
            }
            _ => return Some(()),
        };
        self.emit(Event::LinkSought { query });
        None
    }

    fn speaks_aloud(&self) -> bool {
        self.state.may_speak(self.policy) && self.state.mode(self.policy) > Mode::DryRun
    }

    fn can_lead(&self) -> bool {
        self.speaks_aloud() && !self.state.resolved
    }

    fn joining(&self, cause: Name) -> Joining {
        let state = &self.state;
        Joining {
            cause,
            incident: LinkedIncident {
                investigation_id: state.id.clone(),
                external_id: state.external_id().clone(),
                title: state.alert.title.clone(),
                url: state.incident.as_ref().and_then(|incident| incident.url.clone()),
            },
            card: state.card_marker(),
            has_card: state.links.card.is_some(),
            can_lead: self.can_lead(),
            takes_lead: state.links.has_unannounced_lock,
            would_ask: false,
            may_wait: false,
        }
    }

    pub(super) fn take_link_reply(&mut self, reply: LinkReply) {
        if self.state.links.query.is_none() {
            return;
        }
        let pause = WAITS_MILLISECONDS.get(self.state.links.waits).copied().unwrap_or_default();
        self.emit(Event::LinkAnswered { reply: reply.clone() });
        match reply {
            LinkReply::NotYet => self.look_at_link_in(TimeDelta::milliseconds(pause)),
            // The lead has made every check, so a storm does not make them a thousand times.
            LinkReply::Joined { awaited: Some(request), .. } => {
                self.follow_request(request);
                self.post_findings();
            }
            LinkReply::Joined { .. } | LinkReply::Opening { .. } => {}
        }
    }

    pub(super) fn incident_linked(&mut self) {
        if self.state.links.timer.is_none() {
            let pause = RECOUNTS_SECONDS[self.state.links.recounts.min(RECOUNTS_SECONDS.len() - 1)];
            self.look_at_link_in(TimeDelta::seconds(pause));
        }
    }

    /// It may have the lead back by now, so it asks rather than assumes.
    pub(super) fn lead_taken(&mut self) {
        self.look_at_link_in(TimeDelta::zero());
    }

    fn look_at_link_in(&mut self, pause: TimeDelta) {
        self.emit(Event::TimerSet(Timer { kind: TimerKind::Links, due: self.now + pause }));
    }

    /// The request that has settled this rollback already, unless this Investigation knew of it and was made to look
    /// again, or someone has deployed since.
    pub(super) fn settled_request(&self, workload: &Workload, current: &Revision) -> Option<SettledRequest> {
        let links = &self.state.links;
        let settled = links.settled.as_deref().filter(|it| !links.requests.contains(&it.request.id))?;
        let then = &settled.request.snapshot;
        let is_undisturbed = *current == then.current || current.template_hash == then.target.template_hash;
        (then.workload == *workload && is_undisturbed).then(|| settled.clone())
    }

    pub(super) fn take_over(&mut self, SettledRequest { request, release }: SettledRequest) {
        if let Some(own) = self.request_in(&Stage::Locked) {
            self.decided.release = Some(Release { request_id: own.id, closure: None, result: None });
        }
        self.follow_request(Box::new(request));
        self.workload_released(release);
    }

    fn follow_request(&mut self, request: Box<ApprovalRequest>) {
        self.emit(Event::Recommended { recommendation: requested_rollback(&request) });
        self.emit(Event::ApprovalAwaited { request });
    }
}
