//! `sentinel investigate`, from the start of its process to the end, on the corpus that `SENTINEL_SHARED` holds.

use std::{
    fs,
    io::Read,
    path::{Path, PathBuf},
    time::Duration,
};

use chrono::{DateTime, SecondsFormat, TimeDelta, Utc};
use flate2::{Compression, read::GzDecoder, read::GzEncoder};
use tempfile::TempDir;

use crate::{
    corpus::{entries, investigate, sets},
    report::Row,
    support::*,
};

const COPIES: i64 = 10;
const RUNS: usize = 5;

pub fn run() -> Vec<Row> {
    let bundles: Vec<_> = sets().flat_map(|set| entries(&set)).filter(|it| it.join("incident.json").exists()).collect();
    let mut times: Vec<_> = bundles.iter().map(|bundle| investigate(bundle, &[]).0).collect();
    times.sort();
    let (median, slowest) = (times[times.len() / 2], times[times.len() - 1]);
    let corpus = Row::new(
        format!("`sentinel investigate` on {} bundles", bundles.len()),
        "median under 100 ms, slowest under 1 s",
        format!("median {median:.0?}, slowest {slowest:.0?}"),
        median < Duration::from_millis(100) && slowest < Duration::from_secs(1),
    );
    let size = |bundle: &&PathBuf| entries(bundle).map(|file| text_of(&file).len()).sum::<usize>();
    vec![corpus, tenfold(bundles.iter().max_by_key(size).unwrap())]
}

fn tenfold(bundle: &Path) -> Row {
    let larger = enlarged(bundle);
    let (mut small, mut large): (Vec<_>, Vec<_>) =
        (0..RUNS).map(|_| (investigate(bundle, &[]), investigate(larger.path(), &[]))).unzip();
    let [(small, before), (large, after)] = [&mut small, &mut large].map(|runs| {
        runs.sort_by_key(|(took, _)| *took);
        runs.swap_remove(RUNS / 2)
    });
    let cut = items(&after["evidence_gaps"]).iter().filter(|gap| gap["reason"] == "truncated").count();
    let failed = items(&after["failed_tool_calls"]).len();
    assert_eq!(before["suspects"][0]["name"], after["suspects"][0]["name"]);
    let ratio = large.as_secs_f64() / small.as_secs_f64();
    Row::new(
        "the largest bundle, made ten times larger",
        "at most 12 times the time, with nothing cut",
        format!("{ratio:.1} times: {large:.1?} against {small:.0?}; {cut} answers cut short, {failed} calls failed"),
        ratio <= 12.0 && cut + failed == 0,
    )
}

/// Every trace is there ten times under other ids, and every series has ten times the samples.
fn enlarged(bundle: &Path) -> TempDir {
    let larger = TempDir::new().unwrap();
    for file in entries(bundle) {
        let (name, text) = (file.file_name().unwrap().to_str().unwrap(), text_of(&file));
        let copy: fn(&str, i64) -> String = match name {
            "spans.csv.gz" => |trace, number| format!("{number}{}", &trace[1..]),
            "metrics.csv.gz" => |time, number| {
                let time = time.parse::<DateTime<Utc>>().unwrap() + TimeDelta::seconds(number);
                time.to_rfc3339_opts(SecondsFormat::Secs, true)
            },
            "incident.json" | "topology.csv.gz" => {
                fs::copy(&file, larger.path().join(name)).unwrap();
                continue;
            }
            other => panic!("there is no way to enlarge {other}"),
        };
        let (header, rows) = text.split_once('\n').unwrap();
        let mut more = format!("{header}\n");
        for number in 0..COPIES {
            for (first, rest) in rows.lines().map(|row| row.split_once(',').unwrap()) {
                more.extend([&copy(first, number), ",", rest, "\n"]);
            }
        }
        let mut packed = GzEncoder::new(more.as_bytes(), Compression::default());
        std::io::copy(&mut packed, &mut fs::File::create(larger.path().join(name)).unwrap()).unwrap();
    }
    larger
}

fn text_of(file: &Path) -> String {
    if file.extension().is_none_or(|it| it != "gz") {
        return fs::read_to_string(file).unwrap();
    }
    let mut text = String::new();
    GzDecoder::new(fs::File::open(file).unwrap()).read_to_string(&mut text).unwrap();
    text
}
