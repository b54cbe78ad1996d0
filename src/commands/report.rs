//! `sentinel report`

use chrono::{Local, TimeDelta};
use sentinel_domain::{
    digest::word,
    figure::count,
    scorecard::{CommonGap, Ratings, Scorecard},
    time::{date_and_clock, span},
};

use crate::{
    client::{Client, Options},
    fault::Fault,
    live::when,
    terminal,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// How far back it goes: 7d, 12h, or a time
    #[arg(long, value_name = "SPAN", default_value = "7d")]
    since: String,
    #[command(flatten)]
    options: Options,
}

pub async fn run(Arguments { since, options }: Arguments) -> Result<(), Fault> {
    let start = when::start_of_period(&since, &Local::now());
    let start = start.map_err(|why| Fault::unusable(format!("--since {since:?} {why}")))?;
    let scorecard: Scorecard = Client::new(&options)?.get(&["report"], &[("since", start.to_rfc3339())]).await?;
    if options.json { terminal::print_json(&scorecard) } else { terminal::print(in_words(&scorecard)) }
}

fn in_words(it: &Scorecard) -> String {
    let heading = format!(
        "{} came to a conclusion since {}.",
        count(it.investigations, "Investigation"),
        date_and_clock(it.since)
    );
    if it.investigations == 0 {
        return heading;
    }
    let row = |name: String, Ratings { right, wrong, unrated }| format!("{name:<14}{right:>7}{wrong:>7}{unrated:>9}");
    let mut lines = vec![heading, format!("\n{:<14}{:>7}{:>7}{:>9}", "CONFIDENCE", "RIGHT", "WRONG", "UNRATED")];
    lines.extend(it.by_confidence.iter().rev().map(|(confidence, ratings)| row(confidence.to_string(), *ratings)));
    lines.push(row("all".to_owned(), it.diagnosed));
    lines.push(format!(
        "\nInsufficient:       {} named no cause, of which {} found nothing wrong",
        it.insufficient, it.all_clear
    ));
    if let Some(delay) = it.time_to_diagnosis {
        let [median, p90, slowest] = [delay.median_ms, delay.p90_ms, delay.slowest_ms].map(length);
        lines.push(format!("Time to Diagnosis:  median {median}, nine in ten within {p90}, slowest {slowest}"));
    }
    let cost = if it.cost.tokens() == 0 { "none".to_owned() } else { it.cost.to_string() };
    lines.push(format!("Model cost:         {cost}"));
    lines.extend(it.commonest_gaps.first().map(|_| "\nCommonest gaps:".to_owned()));
    lines.extend(it.commonest_gaps.iter().map(|CommonGap { source, reason, investigations }| {
        let reason = word(reason).replace('_', " ");
        format!("  - {source}: {reason}, in {}", count(*investigations, "Investigation"))
    }));
    lines.join("\n")
}

fn length(milliseconds: u64) -> String {
    match milliseconds {
        ..60_000 => format!("{:.1} s", milliseconds as f64 / 1000.0),
        _ => span(TimeDelta::try_milliseconds(milliseconds.cast_signed()).unwrap_or_default()),
    }
}
