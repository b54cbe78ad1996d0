//! What the analysis makes of more lines than can be read. The fault begins 50 minutes into the hour.

use chrono::TimeDelta;
use sentinel_domain::{finding::Novelty, tool::inputs::Focus};

use super::*;

const ONSET: i64 = 3000;
const END: i64 = 3600;
const MOST_LINES: usize = 100;

/// One line each second.
fn steady(seconds: std::ops::Range<i64>, text: impl Fn(i64) -> String) -> Vec<Line> {
    seconds.map(|second| line("api", second, &text(second))).collect()
}

/// A word without digits, which no other number has.
fn word(number: i64) -> String {
    number.to_string().bytes().map(|digit| char::from(digit - b'0' + b'g')).collect()
}

/// The novelty and template of each pattern, and the server that was asked.
async fn patterns(lines: &[Vec<Line>], question: Question) -> (Vec<(Novelty, String)>, StandIn) {
    let lines = [lines.concat(), steady(0..END, |it| format!("INFO served request {it}"))].concat();
    let Vendor { server } = Vendor::holding(lines, Setup { most_lines: MOST_LINES, ..Setup::default() });
    let reading = connect(&server).lines(&question).await.unwrap();
    assert!(reading.truncated && reading.gaps.is_empty(), "{:?}", reading.gaps);
    let Question { service, window } = question;
    let focus = Focus { service, namespace: None, window, alert_at: at(ONSET + 240), onset: Some(at(ONSET)) };
    let scan = sentinel_analysis::logs::scan(&reading, &focus);
    assert!(scan.quiet.is_empty());
    (scan.patterns.iter().map(|it| (it.novelty, it.template.to_string())).collect(), server)
}

fn new_ones(patterns: &[(Novelty, String)]) -> Vec<&str> {
    patterns.iter().filter(|(novelty, _)| *novelty == Novelty::New).map(|(_, text)| text.as_str()).collect()
}

#[tokio::test]
async fn under_a_flood_a_rare_new_error_is_found_and_a_rare_old_one_is_not_called_new() {
    let floods: [fn(i64) -> String; 5] = [
        |it| format!("2026-01-01T00:00:{:02}Z ERROR cache miss for key {it:x}-9f on 10.0.0.{}", it % 60, it % 9),
        |it| json!({"level": "error", "msg": "cache miss", "error": format!("key {it}"), "user": word(it)}).to_string(),
        |it| format!("level=warn user={} msg=\"cache miss {it}\"", word(it)),
        |it| format!("ERROR \"}} |= `x` or {{a=~\".*\"}} \\ (é\u{1b}[0m\n\tat cache miss {it} [$^"),
        |it| format!("ERROR {} {it}", "a very long complaint ".repeat(40)),
    ];
    let old = [1500, END - 5].map(|second| line("api", second, "ERROR mail was refused by the relay")).to_vec();
    let new = vec![line("api", ONSET + 100, "ERROR ledger is out of balance")];
    for (index, flood) in floods.into_iter().enumerate() {
        let question = if index == 0 { all(0, END) } else { about("api", 0, END) };
        let (patterns, server) = patterns(&[steady(0..END, flood), old.clone(), new.clone()], question).await;
        assert_eq!(new_ones(&patterns), ["ERROR ledger is out of balance"], "{}: {patterns:?}", flood(0));
        assert!(server.requests().iter().all(|it| it.parameter("query").unwrap_or_default().len() <= 2400));
    }
}

#[tokio::test]
async fn a_new_flood_is_new_beside_an_old_one() {
    let old = steady(0..END, |it| format!("ERROR cache miss for key {it}"));
    let new = steady(ONSET..END, |it| format!("ERROR ledger {it} is out of balance"));
    let (patterns, _) = patterns(&[old, new], about("api", 0, END)).await;
    assert_eq!(new_ones(&patterns), ["ERROR ledger <*> is out of balance"]);
}

#[tokio::test]
async fn an_error_that_only_its_level_marks_is_found_among_ordinary_lines() {
    let metadata = [("severity_text".to_owned(), "ERROR".to_owned())].into();
    let new = vec![Line { metadata, ..line("api", ONSET + 100, "ledger is out of balance") }];
    let (patterns, _) = patterns(&[new], about("api", 0, END)).await;
    assert_eq!(new_ones(&patterns), ["ERROR ledger is out of balance"]);
}

#[tokio::test]
async fn where_a_flood_cannot_be_left_out_nothing_is_called_new() {
    let varied = steady(0..END, |it| format!("ERROR no account for {}", word(it)));
    let old = [1500, END - 5].map(|second| line("api", second, "ERROR mail was refused by the relay")).to_vec();
    let (patterns, _) = patterns(&[varied, old], about("api", 0, END)).await;
    assert_eq!(patterns, [(Novelty::Unknown, "ERROR mail was refused by the relay".to_owned())]);
}

#[tokio::test]
async fn pages_that_meet_give_every_line_once() {
    // Three lines share each instant, so that pages are cut within one.
    let lines =
        (0..350).map(|it| Line { time: at(0) + TimeDelta::seconds(it / 3), ..line("api", 0, &format!("ERROR {it}")) });
    let Vendor { server } = Vendor::holding(lines.collect(), Setup { most_lines: MOST_LINES, ..Setup::default() });
    let reading = connect(&server).lines(&about("api", 0, END)).await.unwrap();
    assert_eq!((reading.items.len(), reading.truncated), (350, false));
    assert!(reading.iter().all(|it| it.unread_since.is_none()));
}

#[tokio::test]
async fn a_look_at_all_services_costs_the_same_however_many_there_are() {
    let mut costs = Vec::new();
    for services in [2, 400] {
        let lines = (0..END).map(|it| {
            let text = format!("{} {}", ["ERROR for", "fine for"][usize::from(it % 2 == 0)], word(it));
            line(&format!("s{}", it % services), it, &text)
        });
        let Vendor { server } = Vendor::holding(lines.collect(), Setup { most_lines: MOST_LINES, ..Setup::default() });
        let loki = connect(&server);
        loki.lines(&all(0, END)).await.unwrap();
        // The server's limit is known by now.
        let before = server.requests().len();
        assert_eq!(loki.lines(&all(0, END)).await.unwrap().newest, Some(at(END - 1)));
        costs.push(server.requests().len() - before);
    }
    assert_eq!(costs, [13, 13]);
}
