//! Logs go to standard error. `RUST_LOG` chooses how many.

use std::io::{self, Write, stderr};

use sentinel_domain::Redacted;
use tracing_subscriber::EnvFilter;

/// Libraries log too, and what they quote has passed no type of ours. Each write is one whole event.
struct RedactedLines;

impl Write for RedactedLines {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let line = format!("{}\n", Redacted::new(String::from_utf8_lossy(event)));
        stderr().write_all(line.as_bytes()).map(|()| event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        stderr().flush()
    }
}

pub fn start(is_service: bool) {
    let usual = if is_service { "warn,sentinel=info" } else { "error" };
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new(usual));
    tracing_subscriber::fmt().with_env_filter(filter).with_writer(|| RedactedLines).with_ansi(false).init();

    // A panic's message can quote the data that caused it.
    std::panic::set_hook(Box::new(|panic| {
        let message = Redacted::at_most(200, panic.payload_as_str().unwrap_or_default());
        crate::terminal::note(format_args!(
            "panic at {}: {message}",
            panic.location().map(ToString::to_string).unwrap_or_default()
        ));
    }));
}
