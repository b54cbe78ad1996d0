//! Several records of changes, read as one.

use std::sync::Arc;

use async_trait::async_trait;
use chrono::TimeDelta;
use sentinel_domain::{
    Failure, FailureKind, Time, Window,
    evidence::{GapReason, Shortfall},
    observation::{Change, ChangeKind, Reading, Setting},
};
use sentinel_providers::{
    changes::{Beside, Joined, Record},
    posted::{Postbox, WithPosted},
    source::{Answer, ChangeSource, Provider, Question},
};

const USUAL: [&str; 3] = ["kubernetes", "datadog", "github"];
const THE_CLUSTERS_GAP: &str =
    "a cluster records deploys and edits of ConfigMaps, but neither other configuration nor flag changes";

struct Fixed(&'static str, Answer<Reading<Change>>);

impl Provider for Fixed {
    fn name(&self) -> &'static str {
        self.0
    }
}

#[async_trait]
impl ChangeSource for Fixed {
    async fn changes(&self, _: &Question) -> Answer<Reading<Change>> {
        self.1.clone()
    }
}

fn at(minute: i64) -> Time {
    Time::UNIX_EPOCH + TimeDelta::minutes(minute)
}

fn deploy(service: &str, minute: i64, from: &str, to: &str) -> Change {
    Change {
        time: at(minute),
        service: service.into(),
        kind: ChangeKind::Deploy,
        version: Some(to.into()),
        previous_version: Some(from.into()),
        instances: Vec::new(),
        by_sentinel: false,
        namesakes_in: Vec::new(),
        setting: None,
    }
}

fn flag(service: &str, minute: i64) -> Change {
    Change { kind: ChangeKind::Flag, ..deploy(service, minute, "off", "on") }
}

fn record(name: &'static str, answer: Answer<Vec<Change>>) -> Record {
    let (beside, gap) = match name {
        "kubernetes" => (Beside::Rollbacks, Some(THE_CLUSTERS_GAP)),
        "datadog" => (Beside::Settings, None),
        _ => (Beside::Nothing, Some("no repository is known")),
    };
    let gaps = Vec::from_iter(gap.map(|gap| Shortfall::new(GapReason::Empty, gap)));
    let reading = answer.map(|changes| Reading { newest: Some(at(0)), gaps, ..Reading::from_iter(changes) });
    Record { source: Arc::new(Fixed(name, reading)), beside }
}

fn down() -> Answer<Vec<Change>> {
    Err(Failure::new(FailureKind::Timeout, "no answer"))
}

async fn ask(records: Vec<Record>, deploys_from: &[&str], service: Option<&str>) -> Answer<Reading<Change>> {
    let question = Question { service: service.map(Into::into), window: Window::new(at(0), at(600)) };
    Joined::new(records, deploys_from).unwrap().changes(&question).await
}

fn minutes(reading: &Reading<Change>) -> Vec<i64> {
    reading.iter().map(|change| change.time.timestamp() / 60).collect()
}

fn gaps(reading: &Reading<Change>) -> Vec<&str> {
    reading.gaps.iter().map(|gap| gap.detail.as_str()).collect()
}

fn three() -> Vec<Record> {
    vec![
        record("kubernetes", Ok(vec![deploy("web", 10, "1", "2")])),
        record("datadog", Ok(vec![flag("web", 5), deploy("web", 11, "1", "2"), deploy("api", 21, "1", "2")])),
        record("github", Ok(vec![deploy("web", 9, "a", "b"), deploy("api", 19, "a", "b"), deploy("job", 1, "a", "b")])),
    ]
}

#[tokio::test]
async fn a_services_deploys_come_from_the_first_listed_record_that_has_any_and_flags_from_all() {
    assert_eq!(minutes(&ask(three(), &USUAL, None).await.unwrap()), [1, 5, 10, 21]);
    assert_eq!(minutes(&ask(three(), &["github", "kubernetes"], None).await.unwrap()), [1, 5, 9, 19]);
    assert_eq!(minutes(&ask(three(), &["kubernetes"], None).await.unwrap()), [5, 10]);
    assert!(Joined::new(vec![record("github", down())], &["datadog"]).is_none());
}

#[tokio::test]
async fn a_record_that_fails_is_a_gap_and_the_others_do_not_pass_as_whole() {
    let records = vec![record("kubernetes", down()), record("datadog", Ok(vec![deploy("web", 11, "1", "2")]))];
    let reading = ask(records, &USUAL, Some("web")).await.unwrap();
    assert_eq!((minutes(&reading), reading.newest), (vec![11], None));
    assert_eq!(gaps(&reading), ["the changes in kubernetes could not be read: no answer"]);
    assert_eq!(reading.gaps[0].reason, GapReason::Failed(FailureKind::Timeout));

    let all = ask(vec![record("kubernetes", down()), record("github", down())], &USUAL, None).await;
    assert_eq!(all.unwrap_err().kind, FailureKind::Timeout);
}

#[tokio::test]
async fn only_what_no_record_covers_is_a_gap() {
    let empty = |name| record(name, Ok(Vec::new()));
    assert_eq!(gaps(&ask(three(), &USUAL, Some("web")).await.unwrap()), [""; 0]);
    assert_eq!(gaps(&ask(three(), &USUAL, None).await.unwrap()), ["no repository is known"]);
    assert_eq!(gaps(&ask(vec![empty("kubernetes")], &USUAL, None).await.unwrap()), [THE_CLUSTERS_GAP]);
    let unknown = || record("github", Err(Failure::new(FailureKind::Permanent, "no repository")));
    let beside = async |github, service| {
        let mut records = three();
        records[2] = github;
        ask(records, &USUAL, Some(service)).await.unwrap().gaps.len()
    };
    assert_eq!([beside(unknown(), "web").await, beside(unknown(), "job").await], [0, 1]);
    assert_eq!(beside(record("github", down()), "job").await, 1);
    let no_deploys = ask(vec![empty("datadog")], &["github"], None).await.unwrap();
    assert_eq!((gaps(&no_deploys), no_deploys.newest), (vec!["no source in `deploys_from` is configured"], None));
}

#[tokio::test]
async fn our_rollback_stays_ours_whichever_record_gives_the_deploys() {
    let ours = async |seen: Vec<Change>| {
        let rollback = Change { by_sentinel: true, ..deploy("web", 60, "2", "1") };
        let records = vec![record("kubernetes", Ok(vec![rollback])), record("datadog", Ok(seen))];
        let reading = ask(records, &["datadog"], Some("web")).await.unwrap();
        minutes(&reading).into_iter().zip(reading.iter().map(|change| change.by_sentinel)).collect::<Vec<_>>()
    };
    assert_eq!(ours(vec![deploy("web", 10, "1", "2"), deploy("web", 62, "2", "1")]).await, [(10, false), (62, true)]);
    assert_eq!(ours(vec![deploy("web", 10, "a", "b"), deploy("web", 62, "b", "a")]).await, [(10, false), (62, true)]);
    // Someone's new release soon afterwards, or their later return to the same one, is a suspect like any other.
    assert_eq!(ours(vec![deploy("web", 62, "2", "3")]).await, [(60, true), (62, false)]);
    assert_eq!(ours(vec![deploy("web", 200, "3", "1")]).await, [(60, true), (200, false)]);
}

#[async_trait]
impl Postbox for Fixed {
    async fn posted(&self, _: &Question) -> Answer<Reading<Change>> {
        self.1.clone()
    }
}

async fn beside(recorded: Option<Answer<Vec<Change>>>, posted: Answer<Vec<Change>>) -> Answer<Reading<Change>> {
    let posted = posted.map(|all| Reading { newest: all.last().map(|it| it.time), ..Reading::from_iter(all) });
    let source = WithPosted::new(recorded.map(|it| record("datadog", it).source), Arc::new(Fixed("", posted)));
    source.changes(&Question { service: None, window: Window::new(at(0), at(600)) }).await
}

#[tokio::test]
async fn a_posted_change_that_another_record_has_counts_once() {
    let merged =
        async |posted| minutes(&beside(Some(Ok(vec![deploy("web", 10, "1", "2")])), Ok(posted)).await.unwrap());
    assert_eq!(merged(vec![deploy("web", 9, "1", "2"), deploy("web", 20, "1", "2")]).await, [10]);
    assert_eq!(merged(vec![deploy("web", 11, "0a1b", "2c3d")]).await, [10], "by its commit");
    assert_eq!(merged(vec![deploy("web", 11, "2", "3")]).await, [10, 11], "the next release");
    assert_eq!(merged(vec![deploy("web", 12, "2", "1"), deploy("web", 14, "1", "2")]).await, [10, 12, 14], "and back");
    assert_eq!(
        merged(vec![deploy("api", 10, "1", "2"), flag("web", 10), deploy("web", 60, "1", "2")]).await,
        [10, 10, 10, 60]
    );

    let named = |name| Change { setting: Setting::named(name), ..flag("web", 5) };
    let flags = async |name| beside(Some(Ok(vec![named("a")])), Ok(vec![named(name)])).await.unwrap().items.len();
    assert_eq!([flags("a").await, flags("b").await], [1, 2]);
}

#[tokio::test]
async fn posted_changes_and_the_other_records_stand_in_for_each_other_with_a_gap() {
    let one = || Ok(vec![flag("web", 5)]);
    for reading in [beside(Some(down()), one()).await.unwrap(), beside(Some(one()), down()).await.unwrap()] {
        assert_eq!((minutes(&reading), reading.gaps[0].reason), (vec![5], GapReason::Failed(FailureKind::Timeout)));
    }
    assert!(beside(Some(down()), Ok(Vec::new())).await.is_err());
    assert_eq!(beside(None, Ok(Vec::new())).await.unwrap().gaps[0].reason, GapReason::NotConfigured);
}
