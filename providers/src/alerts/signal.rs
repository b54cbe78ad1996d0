//! Which metric tripped, as far as an alert's words tell.

use sentinel_domain::Metric;

/// How much of each text is read.
const MAX_CHARS: usize = 1000;

const LATENCY: &str = "latency_p95";

/// How the name of a label with an HTTP status ends.
const STATUS: [&str; 2] = ["code", "status"];

/// The words that point to each metric.
const SIGNS: [(&str, &[&str]); 5] = [
    (LATENCY, &["latency", "latencies", "slow", "quantile", "p50", "p90", "p95", "p99"]),
    ("error_ratio", &["error", "errors", "5xx", "500s"]),
    ("cpu_throttled_ratio", &["throttled", "throttling"]),
    ("cpu_ratio", &["cpu"]),
    ("memory_ratio", &["memory", "oom", "oomkilled"]),
];

/// The first text that points to exactly one metric decides.
pub(super) fn told_by<const N: usize>(texts: [&str; N]) -> Option<Metric> {
    let texts = texts.map(words);
    let metric = texts.iter().find_map(|words| only_metric(words))?;
    let percentile = |word: &String| match word.as_str() {
        "p50" | "0.5" => Some("latency_p50"),
        "p90" | "0.9" | "0.90" => Some("latency_p90"),
        "p95" | "0.95" => Some(LATENCY),
        "p99" | "0.99" => Some("latency_p99"),
        _ => None,
    };
    // A bare number is a percentile only as the first argument of a quantile. Elsewhere it is a threshold.
    let named = |words: &Vec<String>| {
        let argument = words.iter().skip_while(|word| *word != "quantile").nth(1);
        words.iter().filter(|word| word.starts_with('p')).chain(argument).find_map(percentile)
    };
    Some(texts.iter().filter(|_| metric == LATENCY).find_map(named).unwrap_or(metric).into())
}

fn only_metric(words: &[String]) -> Option<&'static str> {
    let has = |sign: &str| words.iter().any(|word| word == sign);
    // An error budget may be one of latency, and a node's metrics are no service's.
    if has("budget") || has("node") {
        return None;
    }
    // A bare 500 may be a threshold.
    let is_status =
        |pair: &[String]| matches!(pair, [label, value] if value.starts_with('5') && STATUS.contains(&&**label));
    let has = |sign: &str| has(sign) || (sign == "5xx" && words.windows(2).any(is_status));
    let found = SIGNS.iter().filter(|(_, signs)| signs.iter().any(|sign| has(sign))).map(|(metric, _)| *metric);
    match found.collect::<Vec<_>>().as_slice() {
        ["cpu_throttled_ratio"] => None,
        [only] | [only @ "cpu_throttled_ratio", "cpu_ratio"] => Some(only),
        _ => None,
    }
}

/// In lower case. `HighCPUThrottling` is three words, and `0.99` is one.
fn words(text: &str) -> Vec<String> {
    let characters: Vec<_> = text.chars().take(MAX_CHARS).collect();
    let mut spaced = String::new();
    for (at, &c) in characters.iter().enumerate() {
        let before = at.checked_sub(1).and_then(|at| characters.get(at)).copied().unwrap_or(' ');
        let after = characters.get(at + 1).copied().unwrap_or(' ');
        let starts_word = c.is_uppercase() && (!before.is_uppercase() || after.is_lowercase());
        let is_percentile = spaced == "p" || spaced.ends_with(" p");
        if starts_word || (c.is_ascii_digit() && before.is_lowercase() && !is_percentile) {
            spaced.push(' ');
        }
        let is_decimal_point = c == '.' && before.is_ascii_digit() && after.is_ascii_digit();
        spaced.push(if c.is_alphanumeric() || is_decimal_point { c.to_ascii_lowercase() } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}
