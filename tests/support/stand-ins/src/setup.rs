//! The variables and the configuration that lead SENTINEL to the stand-ins.

use crate::{
    datadog::Datadog,
    github::{self, GitHub},
    pagerduty::{self, PagerDuty},
    slack::{self, Slack},
};

/// What PagerDuty, GitHub and Slack let in.
pub const KEYS: &[(&str, &str)] = &[
    ("PAGERDUTY_API_KEY", pagerduty::API_KEY),
    ("PAGERDUTY_FROM", pagerduty::FROM),
    ("GITHUB_TOKEN", github::TOKEN),
    ("SLACK_BOT_TOKEN", slack::BOT_TOKEN),
    ("SLACK_SIGNING_SECRET", slack::SIGNING_SECRET),
];
pub const DATADOG_KEYS: &[(&str, &str)] = &[("DD_API_KEY", Datadog::API_KEY), ("DD_APP_KEY", Datadog::APP_KEY)];
pub const CHANNEL: (&str, &str) = ("SLACK_CHANNEL", "#incidents");

/// It ends inside `[slack]`, so further keys of that table may follow.
pub fn tables(pagerduty: &PagerDuty, github: &GitHub, slack: &Slack) -> String {
    format!(
        "[pagerduty]\nurl = \"{}\"\n[github]\nurl = \"{}\"\nowner = \"shop\"\n[slack]\nurl = \"{}\"",
        pagerduty.server.url(),
        github.server.url(),
        slack.url(),
    )
}

/// A real API server cannot backdate a ReplicaSet, so the story's deploy times come from Datadog's events.
pub fn datadog_tables(datadog: &Datadog) -> String {
    format!("[changes]\ndeploys_from = [\"datadog\"]\n[datadog]\nurl = \"{}\"", datadog.server.url())
}
