//! Generated telemetry is read back as it was, however its file is saved.

use std::collections::BTreeMap;

use chrono::SecondsFormat;
use proptest::{
    collection::{btree_map, vec},
    prelude::*,
    sample::{Index, select},
};
use sentinel_domain::observation::{LogLine, Sample, Series, Span};
use serde_json::{Value, json};

use super::block_on;
use crate::{
    generated::{Spelling, odd_text, seeded, spelling},
    support::*,
};

#[derive(Debug, Clone, Copy)]
enum Encoding {
    Utf8,
    Bom,
    Utf16Le,
    Utf16Be,
    Gzip,
}

/// How any text file is saved.
#[derive(Debug, Clone)]
struct Saving {
    line_end: &'static str,
    ends_its_last_line: bool,
    encoding: Encoding,
}

fn saving() -> impl Strategy<Value = Saving> {
    use Encoding::*;
    (select(vec!["\n", "\r\n", "\r"]), any::<bool>(), select(vec![Utf8, Bom, Utf16Le, Utf16Be, Gzip]))
        .prop_map(|(line_end, ends_its_last_line, encoding)| Saving { line_end, ends_its_last_line, encoding })
}

impl Saving {
    fn of(&self, lines: &[String]) -> Vec<u8> {
        let text = lines.join("\n") + if self.ends_its_last_line { "\n" } else { "" };
        let text = text.replace("\r\n", "\n").replace('\n', self.line_end);
        let marked = format!("\u{feff}{text}");
        match self.encoding {
            Encoding::Utf8 => text.into(),
            Encoding::Bom => marked.into(),
            Encoding::Utf16Le => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Encoding::Utf16Be => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            Encoding::Gzip => gzip(text),
        }
    }
}

/// How a table is laid out.
#[derive(Debug, Clone)]
struct Layout {
    separator: &'static str,
    padding: &'static str,
    quotes_all: bool,
    /// Of its rows and of its columns.
    order: Spelling,
    /// It is two exports, one after the other.
    is_doubled: bool,
}

fn layout() -> impl Strategy<Value = Layout> {
    (select(vec![",", ";", "\t", "|"]), select(vec!["", " "]), any::<bool>(), spelling(), any::<bool>()).prop_map(
        |(separator, padding, quotes_all, order, is_doubled)| Layout {
            separator,
            padding,
            quotes_all,
            order,
            is_doubled,
        },
    )
}

impl Layout {
    fn of(&self, header: &str, rows: Vec<Vec<String>>) -> Vec<String> {
        let Self { separator, padding, .. } = *self;
        let cell = |text: &String| match self.quotes_all || text.contains(separator) || text.contains(['"', '\n']) {
            true => format!("{padding}\"{}\"{padding}", text.replace('"', "\"\"")),
            false => format!("{padding}{text}{padding}"),
        };
        let header = Vec::from_iter(header.trim().split(',').map(str::to_owned));
        let rows = [header].into_iter().chain(self.order.reordered(rows));
        let lines =
            Vec::from_iter(rows.map(|row| self.order.reordered(row.iter().map(cell).collect()).join(separator)));
        if self.is_doubled { [lines.clone(), lines].concat() } else { lines }
    }
}

/// It may hold whatever has a meaning in a table.
fn name() -> impl Strategy<Value = String> {
    "s[a-zé日🙂 ,;|\"'#\\\\]{0,6}[a-z]"
}

fn number() -> impl Strategy<Value = f64> {
    let short = (any::<i32>(), 0..9u32, 0..6i32)
        .prop_map(|(digits, cut, places)| f64::from(digits / 10i32.pow(cut)) / 10f64.powi(places));
    prop_oneof![3 => short, 1 => any::<f64>().prop_filter("finite", |it| it.is_finite())]
}

/// Decimal marks, each with what may group thousands beside it.
const NOTATIONS: [(&str, &str); 8] =
    [(".", ""), (".", ","), (".", " "), (".", "'"), (",", ""), (",", "."), (",", " "), (",", "\u{202f}")];

fn written(value: f64, (decimal, grouping): (&str, &str)) -> String {
    let text = value.abs().to_string();
    let (whole, fraction) =
        text.split_once('.').map_or((&*text, String::new()), |(whole, it)| (whole, format!("{decimal}{it}")));
    let groups = Vec::from_iter(whole.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy));
    format!("{}{}{fraction}", if value < 0.0 { "-" } else { "" }, groups.join(grouping))
}

/// The values of a file that holds these numbers, or `None` if it is refused.
fn values_of(numbers: &[String]) -> Option<Vec<f64>> {
    let rows = numbers.iter().zip(0..).map(|(number, second)| format!("{},api,,m,\"{number}\"\n", stamp(second)));
    let files = one("metrics.csv", METRICS_HEADER.to_owned() + &String::from_iter(rows));
    files.load().ok()?;
    Some(block_on(files.replay().samples(&everything())).into_iter().map(|(_, value)| value).collect())
}

fn logged(second: i64, message: String) -> LogLine {
    let (service, time) = ("api".into(), Some(at(second)));
    LogLine {
        service,
        instance: None,
        time,
        message,
        trace_id: None,
        span_id: None,
        previous: false,
        unread_since: None,
    }
}

fn json_lines(records: Vec<Value>, spelling: &Spelling) -> Vec<String> {
    spelling.reordered(records).iter().map(|record| spelling.of(record)).collect()
}

/// One line of a program's output, as a runtime or a tool keeps it.
fn kept_by(runtime: usize, second: i64, line: &str, cut: &Index) -> String {
    let time = at(second).to_rfc3339_opts(SecondsFormat::Nanos, true);
    let (start, rest) = line.split_at(line.floor_char_boundary(cut.index(line.len())));
    match runtime {
        0 => format!("{time} {line}"),
        1 => format!("{time} stderr F {line}"),
        2 => format!("{time} stdout P {start}\n{time} stdout F {rest}"),
        3 => format!("[pod/api/main] {time} \x1b[31m{line}\x1b[0m"),
        _ => json!({"log": format!("{line}\n"), "stream": "stdout", "time": time}).to_string(),
    }
}

proptest! {
    #![proptest_config(seeded(192))]

    #[test]
    fn metrics_are_read_back_from_any_table(
        series in btree_map((name(), prop::option::of(name()), name()), btree_map(-3600..0i64, number(), 1..4), 1..4),
        (layout, saving) in (layout(), saving()),
    ) {
        let (mut rows, mut expected) = (Vec::new(), Vec::new());
        for ((service, pod, metric), samples) in series {
            rows.extend(samples.iter().map(|(second, value)| {
                let pod = pod.clone().unwrap_or_default();
                vec![stamp(*second), service.clone(), pod, metric.clone(), format!("{value:?}")]
            }));
            let samples = samples.into_iter().map(|(second, value)| Sample { time: at(second), value }).collect();
            let instance = pod.map(Into::into);
            expected.push(Series { service: service.into(), instance, metric: metric.into(), samples });
        }
        let files = one("metrics.csv", saving.of(&layout.of(METRICS_HEADER, rows)));
        prop_assert_eq!(items(block_on(files.replay().series(&everything()))), expected);
    }

    #[test]
    fn spans_are_read_back_from_any_table(
        spans in btree_map(-3600..0i64, (name(), vec(name(), 1..3), 0..1_000_000_000u64, any::<Option<bool>>()), 1..5),
        (layout, saving) in (layout(), saving()),
    ) {
        let expected = spans.into_iter().zip(0..).map(|((second, (service, operation, duration_us, error)), id)| Span {
            trace_id: "00e1".into(),
            span_id: format!("0{id}").into(),
            parent_id: (id > 0).then(|| format!("0{}", id - 1).into()),
            service: service.into(),
            instance: None,
            operation: operation.join("\n").into(),
            start: at(second),
            duration_us,
            error,
        });
        let expected: Vec<Span> = expected.collect();
        let rows = expected.iter().map(|it| {
            let parent = it.parent_id.as_deref().unwrap_or_default();
            let error = it.error.map(|it| it.to_string()).unwrap_or_default();
            let texts = [&*it.trace_id, &*it.span_id, parent, &*it.service, "", &*it.operation];
            let rest = [it.start.to_rfc3339(), it.duration_us.to_string(), error];
            texts.into_iter().map(str::to_owned).chain(rest).collect()
        });
        let files = one("spans.csv", saving.of(&layout.of(SPANS_HEADER, rows.collect())));
        prop_assert_eq!(items(block_on(files.replay().spans(&everything()))), expected);
    }

    #[test]
    fn numbers_are_read_back_in_any_notation_that_one_of_them_shows(
        values in vec(number(), 1..8),
        notation in select(&NOTATIONS[..]),
    ) {
        let values = [vec![0.5], values].concat();
        prop_assert_eq!(values_of(&Vec::from_iter(values.iter().map(|it| written(*it, notation)))), Some(values));
    }

    #[test]
    fn a_number_alone_is_refused_only_if_it_has_two_readings(value in number(), notation in select(&NOTATIONS[..])) {
        let text = written(value, notation);
        let digits = text.trim_start_matches('-');
        let has_two = digits.split_once(['.', ',']).is_some_and(|(whole, rest)| {
            whole.len() <= 3 && whole != "0" && rest.len() == 3 && rest.bytes().all(|it| it.is_ascii_digit())
        });
        // With nothing to go by, a point is decimal.
        let expected = if has_two { text.parse().ok() } else { Some(value) };
        prop_assert_eq!(values_of(std::slice::from_ref(&text)), expected.map(|it| vec![it]), "{}", text);
    }

    #[test]
    fn any_message_is_read_back_from_json_lines(
        messages in btree_map(-3600..0i64, odd_text(), 1..5),
        (spelling, saving) in (spelling(), saving()),
        is_an_array in any::<bool>(),
    ) {
        let records =
            messages.iter().map(|(second, text)| json!({"time": at(*second), "service": "api", "message": text}));
        let lines = json_lines(records.collect(), &spelling);
        let lines = if is_an_array { vec![format!("[{}]", lines.join(",\n"))] } else { lines };
        let expected = Vec::from_iter(messages.into_iter().map(|(second, text)| logged(second, text)));
        prop_assert_eq!(items(block_on(one("logs.jsonl", saving.of(&lines)).replay().lines(&everything()))), expected);
    }

    #[test]
    fn the_order_of_records_and_their_repeats_do_not_matter(
        records in vec((0..2i64, "[ab]", any::<bool>()), 1..6),
        (spelling, saving) in (spelling(), saving()),
    ) {
        // One record is a change and a log line at once, since each file passes over the other's keys.
        let records = Vec::from_iter(records.into_iter().map(|(second, word, flag)| {
            json!({"time": format!("2026-03-14T13:00:0{second}.5Z"), "service": "api", "kind": "deploy",
                "version": word, "by_sentinel": flag, "message": word, "unread_since": flag.then(|| at(-9000))})
        }));
        let read = |bytes: Vec<u8>| {
            let replayed = one("changes.jsonl", &bytes).with("logs.jsonl", &bytes).replay();
            (items(block_on(replayed.changes(&everything()))), items(block_on(replayed.lines(&everything()))))
        };
        let repeated = json_lines([records.clone(), records.clone()].concat(), &spelling);
        prop_assert_eq!(read(saving.of(&repeated)), read(Value::from(records).to_string().into()));
    }

    #[test]
    fn a_programs_output_is_read_back_from_any_runtimes_file(
        messages in btree_map(-3600..0i64, ("[a-zé日 \"{=]{0,20}[a-z]", any::<bool>()), 1..5),
        (runtime, cut, saving) in (0..5usize, any::<Index>(), saving()),
    ) {
        let messages = BTreeMap::from_iter(messages.into_iter().map(|(second, (words, has_trace))| match has_trace {
            true => (second, format!("ERROR {words}\njava.lang.IllegalStateException: {words}\n\tat a.B.c(B.java:1)")),
            false => (second, format!("INFO {words}")),
        }));
        let lines = messages.iter().flat_map(|(second, text)| text.lines().map(move |line| (*second, line)));
        let lines = lines.map(|(second, line)| kept_by(runtime, second, line, &cut));
        let files = one("api.log", saving.of(&Vec::from_iter(lines)));
        let expected = Vec::from_iter(messages.into_iter().map(|(second, text)| logged(second, text)));
        prop_assert_eq!(items(block_on(files.replay().lines(&everything()))), expected);
    }
}

#[test]
fn a_number_groups_its_digits_with_one_sign() {
    assert_eq!(values_of(&["1 234,567".into()]), Some(vec![1234.567]));
    assert_eq!(values_of(&["1,234 567".into()]), None);
}
