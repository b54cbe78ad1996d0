//! `sentinel approve` and `sentinel reject`. The service alone says whether a decision counts.

use std::time::Duration;

use sentinel_domain::{
    InvestigationId, RequestId, UserId,
    approval::{ApprovalCommand, ApprovalRequest, Decision, Principal},
    lifecycle::Status,
    time::date_and_clock,
};
use sentinel_engine::{Asked, RequestState, StatusView};

use super::status;
use crate::{
    client::{self, Client, Options},
    fault::Fault,
    terminal::{self, Page},
};

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// Enough for the service to restart.
const MOST_FAILED_LOOKS: u32 = 30;

#[derive(clap::Args)]
pub struct Arguments {
    /// The Investigation, as `sentinel list` names it
    #[arg(value_parser = client::id::<InvestigationId>)]
    id: InvestigationId,
    /// The Approval Request to decide. Without it, the open one is shown and you are asked
    #[arg(long, value_name = "REQUEST_ID", value_parser = client::id::<RequestId>)]
    request: Option<RequestId>,
    /// The PagerDuty user who decides [default: the one that the token is bound to]
    #[arg(long, value_name = "USER", value_parser = client::id::<UserId>)]
    approver: Option<UserId>,
    /// Decide whichever request is open, without asking
    #[arg(long, short)]
    yes: bool,
    /// Follow the Investigation to its end, and print the report
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    options: Options,
}

pub async fn run(decision: Decision, arguments: Arguments) -> Result<(), Fault> {
    let Arguments { id, request, approver, yes, wait, options } = arguments;
    if request.is_none() && !yes && !terminal::is_interactive() {
        return Err(Fault::unusable("there is no terminal to ask on: name the request with --request, or add --yes"));
    }
    let (verb, done) = match decision {
        Decision::Approve => ("Approve", "Approved"),
        Decision::Reject => ("Reject", "Rejected"),
    };
    let client = Client::new(&options)?;
    let approver_id = match approver {
        Some(approver) => approver,
        None => own_approver(&client).await?,
    };
    let request_id = match request {
        Some(request) => request,
        None => choose(&client, &id, (!yes).then(|| format!("{verb} this as {approver_id}?"))).await?,
    };

    let news = format!("{done} request {request_id} as {approver_id}.");
    let accepted = client.command(&id, &["approval"], &ApprovalCommand { request_id, approver_id, decision }).await?;
    if wait {
        terminal::note(format_args!("{news} Waiting for the end; Ctrl-C stops only the waiting."));
        status::show(&follow(&client, &id).await?, &options)
    } else if options.json {
        terminal::print_json(&accepted)
    } else {
        let next = status::command_line(&["status", id.as_str()], &options);
        terminal::print(format_args!("{news} To see what follows:\n    {next}"))
    }
}

/// A token that cannot approve still has its decision sent, so that the refusal is audited.
async fn own_approver(client: &Client) -> Result<UserId, Fault> {
    Ok(match client.get::<Principal>(&["me"], &[]).await? {
        Principal::Person { approver: Some(approver), .. } => approver,
        Principal::Person { approver: None, .. } | Principal::Operator => UserId::new("nobody"),
    })
}

/// The latest request. Nobody is asked about a closed one, since the service will refuse it and say why.
async fn choose(client: &Client, id: &InvestigationId, question: Option<String>) -> Result<RequestId, Fault> {
    let asked = client.status(id).await?.asked;
    let asked = asked.ok_or_else(|| Fault::failed(format!("Investigation {id} has no Approval Request")))?;
    terminal::note(match &asked {
        Asked::Rollback(view) if view.state == RequestState::Open => describe(&view.request, &Page::stderr()),
        Asked::Rollback(_) => return Ok(asked.id().clone()),
        Asked::Proposal(proposal) => terminal::proposal(proposal).join("\n"),
    });
    if let Some(question) = question
        && terminal::confirm(&question).await != Some(true)
    {
        return Err(Fault::failed("no decision was sent"));
    }
    Ok(asked.id().clone())
}

fn describe(request: &ApprovalRequest, page: &Page) -> String {
    let snapshot = &request.snapshot;
    let undoes: Vec<_> = request.undoes.iter().map(|release| release.as_str()).collect();
    let mut facts = vec![
        ("Request", request.id.to_string()),
        ("Cluster", snapshot.workload.cluster.to_string()),
        ("Workload", snapshot.workload.to_string()),
        ("From", snapshot.current.to_string()),
        ("To", snapshot.target.to_string()),
        ("Undoes", undoes.join(", ")),
    ];
    facts.extend(request.difference.iter().map(|change| ("Difference", change.to_string())));
    facts.extend([("Risk", request.risk.to_string()), ("Expires", date_and_clock(request.expires_at))]);
    let lines = facts.iter().filter(|(_, fact)| !fact.is_empty());
    lines.map(|(label, fact)| page.paragraph(&format!("{label:<12}"), fact)).collect::<Vec<_>>().join("\n")
}

/// Until the Investigation has finished, or needs a person again.
async fn follow(client: &Client, id: &InvestigationId) -> Result<StatusView, Fault> {
    let mut failed_looks = 0;
    loop {
        match client.status(id).await {
            Ok(status) if status.status != Status::Running => return Ok(status),
            Ok(_) => failed_looks = 0,
            Err(_) if failed_looks < MOST_FAILED_LOOKS => failed_looks += 1,
            Err(fault) => return Err(Fault::failed(format!("the decision stands, but cannot be followed: {fault}"))),
        }
        tokio::time::sleep(LOOK_EVERY).await;
    }
}
