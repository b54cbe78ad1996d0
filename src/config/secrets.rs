//! Where a secret belongs that someone has put in the file.

/// The words in a key's name that make it a credential, or half of one.
const SECRET_WORDS: [&str; 16] = [
    "apikey",
    "appkey",
    "auth",
    "authorization",
    "bearer",
    "credential",
    "credentials",
    "dsn",
    "key",
    "pass",
    "passwd",
    "password",
    "pat",
    "secret",
    "token",
    "username",
];

/// Each vendor's names, the first of which is that of its variables.
const VENDORS: [&[&str]; 11] = [
    &["pagerduty", "pd"],
    &["dd", "datadog"],
    &["github", "gh"],
    &["slack"],
    &["datahub"],
    &["postgres", "postgresql"],
    &["prometheus"],
    &["loki"],
    &["tempo"],
    &["jaeger"],
    &["pyroscope"],
];

/// The variable for a key that the file does not have, if its name is a credential's. `path` ends in the key.
pub fn variable_for(path: &[&str]) -> Option<String> {
    let words = |name: &&str| -> Vec<String> {
        // `apiKey` has the same words as `api_key`.
        let spaced = name.chars().zip(name.chars().skip(1).chain([' '])).flat_map(|(this, next)| {
            [Some(this), (this.is_lowercase() && next.is_uppercase()).then_some('_')].into_iter().flatten()
        });
        spaced.collect::<String>().to_lowercase().split(['_', '-', '.', ' ']).map(str::to_owned).collect()
    };
    let (key, all) = (words(path.last()?), path.iter().flat_map(words).collect::<Vec<_>>());
    let has = |word: &str| key.iter().any(|it| it == word);
    if has("database") && has("url") && path.len() == 1 {
        return Some("DATABASE_URL".to_owned());
    }
    let is_secret = SECRET_WORDS.into_iter().any(has);
    let vendor = VENDORS.iter().find(|names| all.iter().any(|word| names.contains(&word.as_str())));
    let fixed = match vendor.map(|names| names[0]) {
        Some("postgres") if is_secret || has("url") || has("uri") || has("user") => "POSTGRES_URL",
        Some("github") if has("app") && has("id") => "GITHUB_APP_ID",
        _ if !is_secret => return None,
        Some(vendor @ ("dd" | "github" | "slack")) if has("client") => {
            return Some(format!("{}_CLIENT_SECRET", vendor.to_uppercase()));
        }
        Some("pagerduty") if has("secret") => "PAGERDUTY_WEBHOOK_SECRET",
        Some("pagerduty") => "PAGERDUTY_API_KEY",
        Some("dd") if has("app") || has("application") || has("appkey") => "DD_APP_KEY",
        Some("dd") => "DD_API_KEY",
        Some("github") if has("webhook") => "GITHUB_WEBHOOK_SECRET",
        Some("github") if has("private") => "GITHUB_APP_PRIVATE_KEY",
        Some("slack") if has("secret") => "SLACK_SIGNING_SECRET",
        Some("slack") => "SLACK_BOT_TOKEN",
        Some("datahub") => "DATAHUB_GMS_TOKEN",
        Some("github") => "GITHUB_TOKEN",
        Some(vendor) => {
            let vendor = vendor.to_uppercase();
            let is_basic = ["username", "password", "passwd", "pass", "basic"].into_iter().any(has);
            return Some(if is_basic {
                format!("{vendor}_USERNAME and {vendor}_PASSWORD")
            } else {
                format!("{vendor}_TOKEN")
            });
        }
        None if path[0] == "issue_triage" && has("secret") => "GITHUB_WEBHOOK_SECRET",
        None if path[0] == "clusters" => "KUBECONFIG, or this entry's `kubeconfig`, to a file that holds it",
        None if path[0] == "models" => "a variable, and name that in this entry's `variable`",
        None if has("token") && path.len() == 1 => "SENTINEL_API_TOKEN",
        None => "its variable, which docs/configuration.md names",
    };
    Some(fixed.to_owned())
}
