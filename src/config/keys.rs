//! Which keys each table takes. The types are asked, so that no list here can fall behind them.

use super::Config;

/// The names in a message that serde made of "unknown field `a`, expected one of `b`, `c`", or of an unknown variant.
pub fn expected(message: &str) -> Vec<&str> {
    let list = message.rsplit_once("`, expected ").map_or("", |(_, list)| list);
    list.split('`').skip(1).step_by(2).collect()
}

/// Each table's header, with its keys. The top of the file comes first, and its header is empty.
pub fn tables() -> Vec<(String, Vec<String>)> {
    let keys_under = |header: String| {
        let error = toml::from_str::<Config>(&format!("{header}\n'?' = 0")).err()?;
        let is_table = error.message().starts_with("unknown field `?`");
        is_table.then(|| (header, expected(error.message()).into_iter().map(str::to_owned).collect::<Vec<_>>()))
    };
    let Some(top) = keys_under(String::new()) else { return Vec::new() };
    let inner =
        top.1.iter().filter_map(|key| keys_under(format!("[{key}]")).or_else(|| keys_under(format!("[[{key}]]"))));
    [top.clone()].into_iter().chain(inner).collect()
}
