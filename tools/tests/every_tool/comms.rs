//! The tools that reach the team.

use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use sentinel_domain::{
    Digest, ExternalId, ServiceName,
    approval::{Action, ApprovalRequest, Closure, Snapshot},
    finding::{ApproversInChat, IncidentHistory, MessagePosted, OnCall, PastIncident},
    lifecycle::Mode,
    message::{Message, Place},
    observation::{Deed, IncidentLogEntry, OnCallRoster, OtherIncident, PagedService, Reading},
    remediation::Revision,
    tool::inputs::*,
};
use sentinel_providers::{
    gate::Ungated,
    github::{GitHub, Settings},
    http::{Keys, Network},
    issues::Issues,
    source::{Answer, Note, PagingSource, Provider, Sources},
};
use sentinel_stand_ins::{Story, github};

use crate::{background::Background, case::*, infra::golden_workload};

pub async fn cases() -> Vec<Case> {
    let (marker, headline, incident, place) =
        (|| "m1".into(), || "Looking into it".into(), || "Q1".into(), Place::default);
    let (lines, sections, mentions) = (Vec::new, Vec::new, Vec::new);
    let update = PostToSlack {
        marker: marker(),
        place: place(),
        headline: headline(),
        lines: lines(),
        sections: sections(),
        mentions: mentions(),
    };
    let card = Message {
        rates: None,
        marker: marker(),
        place: place(),
        headline: headline(),
        sections: sections(),
        mentions: mentions(),
        buttons: None,
    };
    let with_history = || Sources { paging: Some(Arc::new(History)), ..Sources::default() };
    vec![
        Case::of(GetOnCall { incident: incident() })
            .finds(|it: &OnCall| it.users == ["PALICE1".into(), "PBOBBY2".into()]),
        Case::of(FindApproversInSlack { incident: incident(), approvers: vec!["PBOBBY2".into()], asking_at: None })
            .finds(|it: &ApproversInChat| it.approvers.iter().map(|it| it.chat_user.as_str()).eq(["PBOBBY2"])),
        Case::of(ReadIncidentLog { incident: incident() })
            .on(with_history())
            .finds(|it: &IncidentHistory| it.acts.iter().map(|act| (act.time, act.deed)).eq([(at(2), Deed::Noted)])),
        Case::of(ReadIncidentLog { incident: incident() }).only_gap("the Incident's log is empty"),
        Case::of(FindPastIncidents { incident: incident() })
            .on(with_history())
            .finds(|it: &PastIncident| it.incident.as_str() == "Q0"),
        Case::of(ShowCard { card }).claims(&["posted to #incidents: Looking into it"]),
        Case::of(update).claims(&["posted to #incidents: Looking into it"]),
        Case::of(RequestApproval { request: request().await, place: place(), lifetime_seconds: None, card: None })
            .finds(|it: &MessagePosted| it.marker.as_str() == "req-1" && it.headline.contains("to v1 (revision 1)")),
        Case::of(CloseApprovalRequest { request: request().await, place: place(), closure: Closure::Expired }).finds(
            |it: &MessagePosted| it.marker.as_str() == "req-1" && it.headline.starts_with("The request to roll"),
        ),
        Case::of(AddIncidentNote { incident: incident(), marker: marker(), headline: headline(), lines: lines() })
            .claims(&["posted to incident Q1: Looking into it"]),
        Case::of(CommentOnPullRequest {
            service: payment(),
            number: 7,
            marker: marker(),
            headline: headline(),
            lines: lines(),
        })
        .on(Background::default().beside(Sources::default()))
        .claims(&["posted to acme/web#7: Looking into it"]),
        Case::of(FileIssue {
            is_about_data: false,
            service: Some(payment()),
            marker: marker(),
            title: headline(),
            lines: lines(),
            brief: sections(),
        })
        .on(with_issues())
        .finds(|it: &MessagePosted| it.channel.ends_with("/payment-service/issues/10001")),
    ]
}

fn with_issues() -> Sources {
    static STAND_IN: LazyLock<github::GitHub> =
        LazyLock::new(|| github::GitHub::start(&Story::built_in("golden_path")));
    let settings =
        Settings { url: STAND_IN.server.url().parse().ok(), owner: Some("shop".into()), ..Settings::default() };
    let keys = Arc::new(Keys::bearer(github::TOKEN.into()));
    let tracker = GitHub::connect(&settings, keys, &Network::default(), Arc::default(), &|_| Arc::new(Ungated));
    Sources {
        issues: Some(Issues { tracker: Arc::new(tracker.unwrap()), settings: Arc::default() }),
        ..Sources::default()
    }
}

/// A paging system that has a past, which a replay lacks.
struct History;

impl Provider for History {
    fn name(&self) -> &'static str {
        "test"
    }
}

#[async_trait]
impl PagingSource for History {
    async fn on_call(&self, _: &ExternalId) -> Answer<OnCallRoster> {
        Ok(OnCallRoster { escalation_policy: None, entries: Vec::new() })
    }

    async fn on_call_for(&self, _: &ServiceName) -> Answer<Option<OnCallRoster>> {
        Ok(None)
    }

    async fn services(&self) -> Answer<Reading<PagedService>> {
        Ok(Reading::from_iter([]))
    }

    async fn log(&self, _: &ExternalId) -> Answer<Reading<IncidentLogEntry>> {
        let detail = Some("try password=hunter2".to_owned());
        Ok(Reading::from_iter([IncidentLogEntry { time: at(2), deed: Deed::Noted, by: None, detail }]))
    }

    async fn past_incidents(&self, _: &ExternalId) -> Answer<Reading<OtherIncident>> {
        Ok(Reading::from_iter([OtherIncident { id: "Q0".into(), title: "Slow again".into(), created_at: None }]))
    }

    async fn add_note(&self, _: &ExternalId, _: &Note) -> Answer<()> {
        Ok(())
    }
}

async fn request() -> ApprovalRequest {
    let revision =
        |number| Revision { number, version: Some(format!("v{number}").into()), template_hash: Digest::of(&number) };
    let snapshot = Snapshot {
        investigation_id: "i".into(),
        mode: Mode::Live,
        proposal_version: Digest::of_bytes("proposal"),
        workload: golden_workload().await,
        current: revision(2),
        target: revision(1),
    };
    ApprovalRequest {
        id: "req-1".into(),
        investigation_id: "i".into(),
        action: Action::Rollback,
        cluster: snapshot.workload.cluster.clone(),
        service: payment(),
        evidence_summary: "v2 is slow".into(),
        citations: Vec::new(),
        expected_effect: "v1 runs again".into(),
        risk: "Every pod is replaced".into(),
        undoes: vec!["v2".into()],
        difference: Vec::new(),
        expires_at: at(15),
        authorized_approvers: vec!["PALICE1".into()],
        chat_approvers: Vec::new(),
        is_draft: true,
        snapshot,
        idempotency_key: Digest::of_bytes("key"),
    }
}
