//! Logs go to standard error. `RUST_LOG` chooses how many.

use std::io::{IsTerminal, stderr};

use sentinel_domain::Redacted;
use tracing_subscriber::EnvFilter;

pub fn start(is_service: bool) {
    let usual = if is_service { "warn,sentinel=info" } else { "error" };
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new(usual));
    tracing_subscriber::fmt().with_env_filter(filter).with_writer(stderr).with_ansi(stderr().is_terminal()).init();

    // A panic's message can quote the data that caused it.
    std::panic::set_hook(Box::new(|panic| {
        let message = Redacted::at_most(200, panic.payload_as_str().unwrap_or_default());
        crate::terminal::note(format_args!(
            "panic at {}: {message}",
            panic.location().map(ToString::to_string).unwrap_or_default()
        ));
    }));
}
