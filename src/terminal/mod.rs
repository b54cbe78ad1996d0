//! What people see and type. Results go to standard output, and everything else to standard error.

mod by_hand;
mod page;
mod preflight;
mod progress;
mod report;

use std::{
    fmt::Display,
    io::{self, ErrorKind, IsTerminal, Write},
};

pub use by_hand::report_by_hand;
pub use page::Page;
pub use preflight::{connectivity, survey};
pub use progress::Progress;
pub use report::{proposal, report};
use serde::Serialize;

use crate::fault::Fault;

/// A reader that has had enough, as `head` does, is no fault.
pub fn print(text: impl Display) -> Result<(), Fault> {
    match writeln!(io::stdout().lock(), "{text}") {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(Fault::failed(format!("cannot print: {error}"))),
        _ => Ok(()),
    }
}

pub fn print_json(document: &impl Serialize) -> Result<(), Fault> {
    print(serde_json::to_string_pretty(document).map_err(Fault::failed)?)
}

/// The document as JSON, or else in words, if there are any.
pub fn show(document: &impl Serialize, json: bool, words: impl FnOnce(&Page) -> String) -> Result<(), Fault> {
    if json {
        return print_json(document);
    }
    Some(words(&Page::stdout())).filter(|words| !words.is_empty()).map_or(Ok(()), print)
}

pub fn note(text: impl Display) {
    // There is nowhere left to report a failure to write here.
    let _ = writeln!(io::stderr().lock(), "{text}");
}

/// `console` lets `CLICOLOR_FORCE` overrule `NO_COLOR`, where the help that clap prints does not.
pub fn heed_no_color() {
    if std::env::var_os("NO_COLOR").is_some_and(|it| !it.is_empty()) {
        console::set_colors_enabled(false);
        console::set_colors_enabled_stderr(false);
    }
}

pub fn is_interactive() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Asks until the answer is yes or no. `None` at the end of input.
pub async fn confirm(question: &str) -> Option<bool> {
    let (sender, answered) = tokio::sync::oneshot::channel();
    let prompt = format!("{question} [y/N] ");
    // A plain thread, because the runtime would wait for a blocking task of its own after Ctrl-C.
    std::thread::spawn(move || {
        let ask = || {
            io::stderr().write_all(prompt.as_bytes()).ok()?;
            io::stdin().lines().next()?.ok()
        };
        let answer = std::iter::from_fn(ask).find_map(|line| match line.trim().to_lowercase().as_str() {
            "y" | "yes" => Some(true),
            "" | "n" | "no" => Some(false),
            _ => None,
        });
        let _ = sender.send(answer);
    });
    answered.await.ok().flatten()
}
