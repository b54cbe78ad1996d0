//! What of an observation may leave in a capture: all that the analysis reads in it, and no secret.

mod kubernetes;
mod text;

use std::{collections::HashMap, sync::Arc};

use sentinel_domain::{observation::*, redaction::export::masked};

use self::kubernetes::Objects;
use crate::{sql, traces};

/// Takes all of one capture at once, so that values which were equal stay equal, and those that differed still do.
pub fn redact(lists: &mut [&mut Vec<Observation>]) {
    let objects = lists.iter().flat_map(|list| list.iter()).filter_map(KubeObject::within);
    let mut redactor = Redactor { objects: Objects::among(objects.map(AsRef::as_ref)), ..Redactor::default() };
    for list in lists {
        **list = list.iter().filter_map(|observation| redactor.redact(observation)).collect();
    }
}

#[derive(Default)]
struct Redactor {
    objects: Objects,
    messages: HashMap<String, String>,
    operations: HashMap<Arc<str>, Arc<str>>,
    /// For each statement without its literals, the number of each text that comes to it.
    variants: HashMap<String, HashMap<String, usize>>,
}

/// A copy of an observation, with some fields replaced.
macro_rules! with {
    ($it:ident, $($field:ident: $value:expr),+) => {{
        let mut copy = (**$it).clone();
        $(copy.$field = $value;)+
        Observation::of(copy)
    }};
}

impl Redactor {
    /// `None` for what must not leave at all.
    fn redact(&mut self, observation: &Observation) -> Option<Observation> {
        use Observation as O;
        Some(match observation {
            O::LogLine(it) => with!(it, message: self.message(&it.message)),
            O::Span(it) => with!(it, operation: self.operation(&it.operation)),
            O::KubeObject(it) => O::of(self.objects.redact(it)?),
            O::StatementStats(it) => with!(it, text: self.statement(&it.text)),
            O::LockWait(it) => with!(it, holder_statement: sql::without_literals(&it.holder_statement)),
            O::Commit(it) => with!(it, author: masked(&it.author), message: text::prose(&it.message)),
            O::PullRequest(it) => {
                with!(it, title: masked(&it.title), author: masked(&it.author), url: it.url.as_deref().map(masked))
            }
            O::FileDiff(it) => with!(it, patch: text::patch(it)),
            O::AlertRule(it) => with!(it, name: masked(&it.name), query: text::prose(&it.query)),
            O::UptimeCheck(it) => with!(it, name: masked(&it.name)),
            O::Objective(it) => with!(it, name: masked(&it.name)),
            O::Panel(it) => with!(it, dashboard: masked(&it.dashboard), title: masked(&it.title)),
            O::Queue(it) => with!(it, name: masked(&it.name)),
            O::Stack(it) => with!(it, functions: it.functions.iter().map(|name| masked(name).into()).collect()),
            O::ReleaseCommit(it) => with!(it, found_by: masked(&it.found_by)),
            O::ReleaseNotes(it) => with!(it, origin: masked(&it.origin), text: text::prose(&it.text)),
            O::DependencyChange(it) => {
                // A version may be a URL with a token in it.
                let [from, to] = [&it.from, &it.to].map(|version| version.as_deref().map(masked));
                with!(it, name: masked(&it.name), from: from, to: to)
            }
            O::BuildRun(it) => {
                with!(it, name: masked(&it.name), failures: it.failures.iter().map(|it| text::prose(it)).collect())
            }
            // These hold only identifiers, times and numbers.
            O::Series(_)
            | O::Dependency(_)
            | O::Change(_)
            | O::Table(_)
            | O::ConnectionUse(_)
            | O::EdgeRequests(_)
            | O::Name(_) => observation.clone(),
        })
    }

    fn message(&mut self, message: &str) -> String {
        self.messages.entry(message.to_owned()).or_insert_with(|| text::log_message(message)).clone()
    }

    fn operation(&mut self, name: &Arc<str>) -> Arc<str> {
        let without_data = || match sql::is_statement(name) {
            true => sql::without_literals(name).into(),
            false => traces::operation_text(name).as_str().into(),
        };
        self.operations.entry(name.clone()).or_insert_with(without_data).clone()
    }

    /// Statements that differed only in their literals each have samples of their own, so a comment keeps them apart.
    fn statement(&mut self, sql: &str) -> String {
        let spelled = sql::without_literals(sql);
        let variants = self.variants.entry(spelled.clone()).or_default();
        let next = variants.len() + 1;
        match *variants.entry(sql.to_owned()).or_insert(next) {
            1 => spelled,
            number => format!("{spelled} /* {number} */"),
        }
    }
}
