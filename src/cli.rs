//! The command line.

use clap::{Parser, Subcommand};

use crate::{
    commands::{demo, eval, investigate, serve, token, tools},
    fault::Fault,
};

/// An on-call incident investigator: a cited Diagnosis, one approved rollback, a Post-Mortem.
#[derive(Parser)]
#[command(
    name = "sentinel",
    version,
    after_help = "Start with `sentinel demo`. It needs no service and no credential."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a scenario through the whole loop, in a temporary store
    Demo(demo::Arguments),
    /// Diagnose an incident bundle, and change nothing
    Investigate(investigate::Arguments),
    /// Run the service
    Serve(serve::Arguments),
    /// Create, list and revoke personal tokens
    Token(token::Arguments),
    /// List the tools and their contracts
    Tools(tools::Arguments),
    /// Score scenarios against their oracles
    Eval(eval::Arguments),
}

impl Command {
    pub async fn run(self) -> Result<(), Fault> {
        match self {
            Self::Serve(arguments) => serve::run(arguments).await,
            Self::Token(arguments) => token::run(arguments).await,
            Self::Tools(arguments) => tools::run(&arguments),
            Self::Demo(arguments) => until_interrupted(demo::run(arguments)).await,
            Self::Investigate(arguments) => until_interrupted(investigate::run(arguments)).await,
            Self::Eval(arguments) => until_interrupted(eval::run(arguments)).await,
        }
    }
}

/// Drops the command on Ctrl-C, which removes its temporary store.
async fn until_interrupted(command: impl Future<Output = Result<(), Fault>>) -> Result<(), Fault> {
    tokio::select! {
        outcome = command => outcome,
        Ok(()) = tokio::signal::ctrl_c() => Err(Fault::failed("interrupted")),
    }
}
