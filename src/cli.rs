//! The command line.

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use sentinel_domain::approval::Decision;

use crate::{
    commands::{
        ask, capture, completions, decide, demo, doctor, eval, health, init, investigate, list, mcp, migrate, mode,
        post_mortem, renew, report, serve, status, token, tools, triage, trigger,
    },
    examples,
    fault::Fault,
};

/// An on-call incident investigator: a cited Diagnosis, one approved rollback, a Post-Mortem.
#[derive(Parser)]
#[command(
    name = "sentinel",
    version,
    after_help = "Start with `sentinel demo`. It needs no service and no credential.\n\
                  With a kubeconfig, try `sentinel investigate --namespace NAME`."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

/// With the examples in its help.
pub fn grammar() -> clap::Command {
    examples::add_to(Cli::command())
}

/// Ends the process on wrong usage, and after printing help.
pub fn parse() -> Command {
    Cli::from_arg_matches(&grammar().get_matches()).unwrap_or_else(|error| error.exit()).command
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a scenario through the whole loop, in a temporary store
    Demo(demo::Arguments),
    /// Diagnose a service, a namespace or an incident bundle, and change nothing
    Investigate(investigate::Arguments),
    /// Investigate on the live sources, and save what they said as a redacted bundle
    Capture(capture::Arguments),
    /// Write a first configuration from what the environment and the cluster show
    Init(init::Arguments),
    /// Run the service
    Serve(serve::Arguments),
    /// Prove that each provider can be read, here or at a deployed receiver
    Doctor(doctor::Arguments),
    /// Check that a running service answers, as a container's health check does
    Health(health::Arguments),
    /// Send a running service a signed PagerDuty webhook, and follow the Investigation
    Trigger(trigger::Arguments),
    /// List a running service's Investigations, newest first
    List(list::Arguments),
    /// Show an Investigation's report
    Status(status::Arguments),
    /// Approve a rollback
    Approve(decide::Arguments),
    /// Reject a rollback
    Reject(decide::Arguments),
    /// Ask for a fresh Approval Request, after one has expired, been revoked or failed
    Renew(renew::Arguments),
    /// Ask a follow-up question about an Investigation
    Ask(ask::Arguments),
    /// Print a Post-Mortem, or accept or complete one of its action items
    PostMortem(post_mortem::Arguments),
    /// Say how often SENTINEL was right lately, how fast, and at what cost
    Report(report::Arguments),
    /// Triage a report or an issue, and publish the result to GitHub
    Triage(triage::Arguments),
    /// Serve a coding agent over the Model Context Protocol, on standard input and output
    Mcp(mcp::Arguments),
    /// Show or switch how far SENTINEL may go
    Mode(mode::Arguments),
    /// Create, list and revoke personal tokens
    Token(token::Arguments),
    /// Create the store, or bring it up to this version
    Migrate,
    /// List the tools and their contracts
    Tools(tools::Arguments),
    /// Score scenarios against their oracles
    Eval(eval::Arguments),
    /// Print a shell's completion script
    Completions(completions::Arguments),
}

impl Command {
    pub async fn run(self) -> Result<(), Fault> {
        match self {
            Self::Serve(arguments) => serve::run(arguments).await,
            Self::Init(arguments) => init::run(arguments).await,
            Self::Doctor(arguments) => doctor::run(arguments).await,
            Self::Health(arguments) => health::run(arguments).await,
            Self::Completions(arguments) => completions::run(&arguments),
            Self::Trigger(arguments) => trigger::run(arguments).await,
            Self::List(arguments) => list::run(arguments).await,
            Self::Status(arguments) => status::run(arguments).await,
            Self::Approve(arguments) => decide::run(Decision::Approve, arguments).await,
            Self::Reject(arguments) => decide::run(Decision::Reject, arguments).await,
            Self::Renew(arguments) => renew::run(arguments).await,
            Self::PostMortem(arguments) => post_mortem::run(arguments).await,
            Self::Ask(arguments) => ask::run(arguments).await,
            Self::Report(arguments) => report::run(arguments).await,
            Self::Triage(arguments) => triage::run(arguments).await,
            Self::Mcp(arguments) => mcp::run(arguments).await,
            Self::Mode(arguments) => mode::run(arguments).await,
            Self::Token(arguments) => token::run(arguments).await,
            Self::Migrate => migrate::run().await,
            Self::Tools(arguments) => tools::run(&arguments),
            Self::Demo(arguments) if arguments.serve => demo::serve(arguments).await,
            Self::Demo(arguments) => until_interrupted(demo::run(arguments)).await,
            Self::Investigate(arguments) => until_interrupted(investigate::run(arguments)).await,
            Self::Capture(arguments) => until_interrupted(capture::run(arguments)).await,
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
