//! `sentinel list`

use std::num::NonZeroUsize;

use sentinel_domain::{
    digest::word,
    lifecycle::{Status, Summary},
    time::date_and_clock,
};
use sentinel_store::MAX_PAGE;

use crate::{
    client::{Client, Options},
    fault::Fault,
    replies::{Listing, Row},
    terminal,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// Only those that are running, waiting_for_approval, completed, insufficient_confidence or failed
    #[arg(long, value_parser = status)]
    status: Option<Status>,
    /// The most to list
    #[arg(long, value_name = "N", default_value = "20")]
    limit: NonZeroUsize,
    #[command(flatten)]
    options: Options,
}

fn status(word: &str) -> Result<Status, serde_json::Error> {
    serde_json::from_value(word.trim().to_lowercase().replace('-', "_").into())
}

pub async fn run(Arguments { status, limit, options }: Arguments) -> Result<(), Fault> {
    let (client, limit) = (Client::new(&options)?, limit.get());
    let (mut rows, mut cursor) = (Vec::new(), None);
    loop {
        let mut query = vec![("limit", (limit - rows.len()).min(MAX_PAGE).to_string())];
        query.extend(status.map(|status| ("status", word(status))));
        query.extend(cursor.map(|cursor| ("cursor", cursor)));
        let page: Listing = client.get(&["investigations"], &query).await?;
        cursor = page.next_cursor.filter(|_| !page.investigations.is_empty());
        rows.extend(page.investigations);
        if cursor.is_none() || rows.len() >= limit {
            break;
        }
    }
    rows.truncate(limit);

    if options.json {
        return terminal::print_json(&rows);
    }
    if rows.is_empty() {
        terminal::note("There are no such Investigations.");
        return Ok(());
    }
    terminal::print(table(&rows))?;
    if cursor.is_some() {
        terminal::note("There are older ones. Raise --limit to see them.");
    }
    Ok(())
}

/// In the words of the API, so that what is shown can be given to `--status`.
fn table(rows: &[Row]) -> String {
    let cells = |Row { id, summary, created_at, .. }: &Row| {
        let Summary { kind, status, confidence, title, .. } = summary;
        let confidence = confidence.as_ref().map_or_else(|| "-".to_owned(), word);
        [id.to_string(), date_and_clock(*created_at), word(kind), word(status), confidence, title.to_string()]
    };
    let heading = ["ID", "OPENED", "KIND", "STATUS", "CONFIDENCE", "TITLE"].map(str::to_owned);
    let lines: Vec<_> = [heading].into_iter().chain(rows.iter().map(cells)).collect();
    let widths: [usize; 6] =
        std::array::from_fn(|column| lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0));
    let pad = |line: &[String; 6]| {
        let padded: Vec<_> = line.iter().zip(widths).map(|(cell, width)| format!("{cell:<width$}")).collect();
        padded.join("  ").trim_end().to_owned()
    };
    lines.iter().map(pad).collect::<Vec<_>>().join("\n")
}
