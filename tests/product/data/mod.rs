//! Data incidents, against stand-ins for DataHub, GitHub and Slack.

mod contract;
pub mod examples;
mod guardrail;
mod lineage;
mod signals;
mod write_backs;

use sentinel_stand_ins::{
    Request, Response, Story,
    datahub::{self, DataHub},
    github::{self, GitHub},
    slack::{self, Slack},
};
use serde_json::{Value, json};

use crate::support::*;

const ANALYTICS: &str = "urn:li:corpuser:analytics-lead";
const INGEST: &str = "urn:li:corpuser:ingest-lead";

struct Warehouse {
    story: Story,
    datahub: DataHub,
    github: GitHub,
    slack: Slack,
}

struct Service {
    server: Server,
    _config: ConfigFile,
}

impl Warehouse {
    fn of(scenario: &str) -> Self {
        let story = Story::built_in(scenario);
        let slack = Slack::start(&Story::built_in("golden_path"));
        Self { datahub: DataHub::start(&story), github: GitHub::start(&story), slack, story }
    }

    /// With a store of its own. `more` goes on in `[datahub]`.
    fn serve(&self, mode: &str, more: &str) -> Service {
        let (slack, repository) = (self.slack.url(), &self.story.json("catalog.json")["repository"]["name"]);
        let config = ConfigFile::of(&format!(
            "[investigations]\ncollect_again_after_seconds = []\n[slack]\nurl = '{slack}'\nchannel = '{}'\n\
             [datahub]\nrepository = {repository}\n{more}",
            slack::CHANNEL_ID,
        ));
        let variables = [
            ("DATAHUB_GMS_URL", &*self.datahub.server.url()),
            ("DATAHUB_GMS_TOKEN", datahub::TOKEN),
            ("GITHUB_API_URL", &self.github.server.url()),
            ("GITHUB_TOKEN", github::TOKEN),
            ("SLACK_BOT_TOKEN", slack::BOT_TOKEN),
        ];
        let server = Server::start(&["--config", config.path()], &variables);
        assert_eq!(server.post("/mode", &server.token("PALICE1"), &json!({"mode": mode})).status, 200);
        Service { server, _config: config }
    }

    /// The story's assertion has run, so many seconds after the story's alert.
    fn run(&self, verdict: &str, later: i64) -> Value {
        let incident = self.story.json("incident.json");
        json!({"entityUrn": incident["assertion"], "entityType": "assertion", "category": "RUN", "operation": "COMPLETED",
            "parameters": {"asserteeUrn": incident["asset"], "assertionResult": verdict, "runResult": "COMPLETE"},
            "auditStamp": {"time": (self.story.alert_at().timestamp() + later) * 1000}})
    }

    fn failure(&self) -> Value {
        self.run("FAILURE", 0)
    }

    /// Another failure for each number.
    fn incident(&self, number: usize) -> Value {
        let entities = format!("[{}]", text(&self.story.json("incident.json")["asset"]));
        json!({"entityUrn": format!("urn:li:incident:{number}"), "category": "INCIDENT", "operation": "ACTIVE", "parameters": {"entities": entities}})
    }

    /// The type of each, sorted.
    fn documents(&self) -> Vec<String> {
        let mut types =
            Vec::from_iter(self.datahub.catalog().documents.values().map(|it| text(&it["subType"]).to_owned()));
        types.sort();
        types
    }

    /// The body of every request that any of them has had.
    fn heard(&self) -> String {
        let servers = [&self.datahub.server, &self.github.server, &self.slack.server];
        servers.iter().flat_map(|it| it.requests()).map(|it| it.body).collect()
    }
}

impl Service {
    fn signal(&self, event: &Value) -> String {
        let reply = self.server.post("/webhooks/datahub", OPERATOR, event);
        assert!(reply.status == 202 && reply.body["investigation_id"].is_string(), "{}", reply.text);
        text(&reply.body["investigation_id"]).to_owned()
    }

    fn investigate(&self, event: &Value) -> Value {
        crate::model::settled(&self.server, &self.signal(event))
    }

    fn once(&self, id: &Value, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        eventually(what, || Some(self.server.status(text(id))).filter(&holds))
    }

    /// Approves the open proposal, and waits until it is applied.
    fn approve(&self, status: &Value, owner: &str) -> Value {
        let reply = self.server.decide(status, &self.server.token(owner), owner, "approve");
        assert_eq!(reply.status, 200, "{}", reply.text);
        self.once(&status["id"], "its write", |it| written(it).len() > written(status).len())
    }
}

fn written(status: &Value) -> Vec<&str> {
    items(&status["data"]["write_backs"]).iter().map(|it| text(&it["kind"])).collect()
}

fn cause(status: &Value) -> [&str; 3] {
    let suspect = &status["suspects"][0];
    [&suspect["name"], &suspect["kind"], &status["confidence"]].map(|it| it.as_str().unwrap_or_default())
}

fn is_about(request: &Request, operation: &str, asset: &str) -> bool {
    datahub::operation(request).as_deref() == Some(operation) && request.json()["variables"].to_string().contains(asset)
}
