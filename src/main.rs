//! The `sentinel` binary: commands, routes, configuration and wiring. It holds no rule of the domain.

mod account;
mod audit;
mod capture;
mod cli;
mod client;
mod commands;
mod config;
mod credential;
mod dashboard;
mod examples;
mod fault;
mod init;
mod live;
mod logging;
mod mcp;
mod modes;
mod naming;
mod oauth;
mod oracle;
mod playground;
mod preflight;
mod rehearsal;
mod replies;
mod routes;
mod scenario;
mod spelling;
mod terminal;
mod text_file;
mod trail;
mod unpublished;
mod wiring;

use std::process::ExitCode;

/// Much is allocated on one thread and freed on another, at which the system's allocator is slow.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let command = cli::parse();
    terminal::heed_no_color();
    let logging = logging::start(matches!(command, cli::Command::Serve(_)));
    match logging.and_then(|()| actix::System::new().block_on(command.run())) {
        Ok(()) => ExitCode::SUCCESS,
        Err(fault) => {
            terminal::note(format_args!("error: {fault}"));
            fault.exit_code()
        }
    }
}
