//! The live code path: stand-ins for the four vendors, the real API server, and a SENTINEL with no scenario.

use std::fs;

use sentinel_services::{Postgres, Redis};
use sentinel_stand_ins::{
    Story,
    datadog::Datadog,
    github::GitHub,
    pagerduty::PagerDuty,
    setup,
    slack::{Message, Signed, Slack},
};
use serde_json::Value;

use crate::{lab::*, support::*};

pub const INCIDENT: &str = "Q1LIVE";
pub const ALERTING: &str = "checkout-service";

pub struct Accounts {
    pub server: Server,
    pub stage: Stage,
    pub story: Story,
    pub pagerduty: PagerDuty,
    pub datadog: Datadog,
    pub github: GitHub,
    pub slack: Slack,
    /// That of [`ON_CALL`].
    pub token: String,
    _backing: Option<(Postgres, Redis)>,
}

impl Accounts {
    /// In the mode that a new installation has. `rollback` is added to that table.
    pub fn open(stage: Stage, rollback: &str) -> Self {
        Self::on(stage, rollback, None)
    }

    /// In `live` mode and on PostgreSQL and Redis, without which a production node is not ready.
    pub fn ready(stage: Stage) -> Self {
        let accounts = Self::on(stage, "", Some((Postgres::with_settings(&[]), Redis::start())));
        accounts.switch_to("live");
        accounts
    }

    fn on(stage: Stage, rollback: &str, backing: Option<(Postgres, Redis)>) -> Self {
        let story = Story::in_folder(stage.scenario.path());
        let (pagerduty, datadog) = (PagerDuty::start(&story), Datadog::start(&story));
        let (github, slack) = (GitHub::start(&story), Slack::start(&story));
        let config = format!(
            r#"{}
            [rollback]
            verify_after_seconds = 10
            {rollback}
            {}
            {}
            [[services]]
            name = "{BLAMED}"
            runbook = "https://runbooks.example.com/payments"
            "#,
            cluster_entry(&stage.file("kubeconfig"), &stage.namespace),
            setup::datadog_tables(&datadog),
            setup::tables(&pagerduty, &github, &slack),
        );
        fs::write(stage.file("sentinel.toml"), config).unwrap();
        let own = [("SENTINEL_ENV", "production"), ("RUST_LOG", "debug"), setup::CHANNEL];
        let mut environment = [setup::KEYS, setup::DATADOG_KEYS, &own[..]].concat();
        let urls = backing.as_ref().map(|(postgres, redis)| (postgres.url("postgres", "postgres"), redis.url()));
        environment.extend(urls.iter().flat_map(|it| [("DATABASE_URL", it.0.as_str()), ("REDIS_URL", it.1.as_str())]));
        let server = Server::start(&["--config", stage.file("sentinel.toml").to_str().unwrap()], &environment);
        Self {
            token: server.token(ON_CALL),
            server,
            stage,
            story,
            pagerduty,
            datadog,
            github,
            slack,
            _backing: backing,
        }
    }

    pub fn live(stage: Stage, rollback: &str) -> Self {
        let accounts = Self::open(stage, rollback);
        accounts.switch_to("live");
        accounts
    }

    pub fn switch_to(&self, mode: &str) {
        let reply = self.server.post("/mode", &self.token, &serde_json::json!({"mode": mode}));
        assert_eq!(reply.status, 200, "{}", reply.text);
    }

    /// Delivers an event about the Incident, and gives its Investigation's id.
    pub fn page(&self, event: &str) -> String {
        let reply = self.server.deliver(&webhook(event, INCIDENT).replace("\"Checkout\"", "\"Checkout Service\""));
        assert_eq!(reply.status, 202, "{}", reply.text);
        text(&reply.body["investigation_id"]).to_owned()
    }

    /// Raises the Incident, and waits until it asks for approval or has an answer that needs none.
    pub fn investigate(&self) -> Value {
        let id = self.page("triggered");
        let has_stopped = |it: &Value| it["status"] != "running" || it["next_collection_at"].is_string();
        eventually("a proposal", || Some(self.server.status(&id)).filter(has_stopped))
    }

    pub fn ask(&self) -> Value {
        let status = self.investigate();
        assert_eq!(status["status"], "waiting_for_approval", "{status:#}");
        self.card_once("the buttons", |card| card.buttons() == ["Approve", "Reject"]);
        status
    }

    pub fn card_once(&self, what: &str, holds: impl Fn(&Message) -> bool) -> Message {
        eventually(what, || self.slack.messages().into_iter().next().filter(&holds))
    }

    /// The first reply in the card's thread that has these words.
    pub fn reply_with(&self, words: &str) -> Message {
        let has_them = |it: &Message| it.thread_ts.is_some() && it.words().contains(words);
        eventually(words, || self.slack.messages().into_iter().find(has_them))
    }

    pub fn send(&self, signed: &Signed) -> u16 {
        self.server.send("POST", "/webhooks/slack", &signed.headers(), &signed.body).status
    }

    pub fn press(&self, button: &str, person: &str) {
        assert_eq!(self.send(&self.slack.press(button, &self.slack.user_id(person))), 200);
    }

    /// The telemetry recovers when the cluster runs the earlier release, and not before.
    pub fn follow_the_cluster(&self) {
        let namespace = &self.stage.namespace;
        eventually("the rollback", || (crate::namespace::version_of(&namespace.get(WORKLOAD)) == GOOD).then_some(()));
        self.story.recover();
    }

    pub fn assert_cluster_untouched(&self) {
        assert_eq!(self.stage.namespace.patches(), [0_u64; 0]);
    }
}
