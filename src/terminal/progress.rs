//! Live progress on a terminal: the call being made, and a line for each step that has ended.

use std::{io::IsTerminal, pin::pin, sync::Arc, time::Duration};

use console::style;
use indicatif::{ProgressBar, ProgressStyle};
use sentinel_actors::Committed;
use sentinel_domain::{
    Redacted,
    context::Assessment,
    digest::word,
    event::Event,
    figure::{count, listed},
    time::span,
};
use tokio::sync::broadcast::Receiver;

pub struct Progress(Option<Receiver<Arc<Committed>>>);

impl Progress {
    pub fn new(commits: Option<Receiver<Arc<Committed>>>) -> Self {
        Self(commits.filter(|_| std::io::stderr().is_terminal()))
    }

    pub async fn show_during<T>(&mut self, work: impl Future<Output = T>) -> T {
        let Some(commits) = &mut self.0 else { return work.await };
        let look = ProgressStyle::with_template("{spinner:.cyan} {wide_msg:.dim}");
        let spinner = ProgressBar::new_spinner().with_style(look.unwrap_or_else(|_| ProgressStyle::default_spinner()));
        spinner.enable_steady_tick(Duration::from_millis(80));

        let mut work = pin!(work);
        let outcome = loop {
            tokio::select! {
                biased;
                Ok(commit) = commits.recv() => commit.events.iter().for_each(|event| show(&spinner, event)),
                outcome = &mut work => break outcome,
            }
        };
        while let Ok(commit) = commits.try_recv() {
            commit.events.iter().for_each(|event| show(&spinner, event));
        }
        spinner.finish_and_clear();
        super::note("");
        outcome
    }
}

fn show(spinner: &ProgressBar, event: &Event) {
    let (step, news) = match event {
        Event::ToolCalled(call) => return spinner.set_message(format!("{}: {}", call.request.tool, call.reason)),
        Event::CollectionStarted { reason, .. } => ("collect", reason.to_string()),
        Event::WindowWidened { window, .. } => ("triage", format!("widened the window to {}", span(window.length()))),
        Event::Triaged(triage)
            if triage.affected.is_empty() && triage.blast_radius.iter().any(|it| !it.affected.is_empty()) =>
        {
            return;
        }
        Event::Proposed(proposal) => ("propose", proposal.to_string()),
        Event::Triaged(triage) if triage.affected.is_empty() => ("triage", "no service stands out".to_owned()),
        Event::Triaged(triage) => {
            ("triage", format!("{} affected", listed(triage.affected.iter().map(|it| &it.service))))
        }
        Event::ContextReported { assessment: Assessment::Service(report) } => {
            ("investigate", format!("{}: {}", report.service, word(report.role)))
        }
        Event::ModelSpoke { text, .. } => ("model", Redacted::at_most(200, &**text).to_string()),
        Event::ModelLooked { look, .. } => ("model", format!("looks at {look}")),
        Event::Concluded(it) => {
            ("correlate", format!("{} confidence, {}", it.confidence, count(it.suspects.len(), "suspect")))
        }
        Event::ApprovalRequested { request_id, .. } => ("approval", format!("asked for, as {request_id}")),
        Event::ApprovalClosed { closure, .. } => ("approval", closure.to_string()),
        Event::RollbackApplied { .. } => ("roll back", "applied".to_owned()),
        Event::RemediationEnded { result } => ("verify", result.outcome.to_string()),
        Event::PostMortemDrafted { .. } => ("post-mortem", "drafted".to_owned()),
        _ => return,
    };
    spinner.suspend(|| super::note(format_args!("{} {news}", style(format!("{step:>12}")).cyan().for_stderr())));
}
