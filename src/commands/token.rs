//! `sentinel token`. It works on the store itself: no route can mint a token.

use chrono::Utc;
use sentinel_domain::{Name, UserId, figure::count, name::is_exact, time::date_and_clock};
use sentinel_store::{Store, Token};
use serde_json::json;

use crate::{credential, fault::Fault, terminal, wiring::Database};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print a new personal token. It cannot be shown again
    Create {
        /// Whose token it is, for the audit trail
        #[arg(long, value_parser = exact_name)]
        name: Name,
        /// The PagerDuty user as whom it may approve and reject
        #[arg(long, value_name = "PAGERDUTY_USER_ID", value_parser = exact_name)]
        approver: Option<Name>,
    },
    /// List every token that was ever created, without the secrets
    List {
        /// Print them as JSON
        #[arg(long)]
        json: bool,
    },
    /// Revoke every token with a name
    Revoke {
        #[arg(long, value_parser = exact_name)]
        name: Name,
    },
}

fn exact_name(text: &str) -> Result<Name, &'static str> {
    is_exact(text.trim()).then(|| Name::new(text)).ok_or("it must be 1 to 255 printable characters")
}

pub async fn run(Arguments { action }: Arguments) -> Result<(), Fault> {
    let database = Database::named()?;
    let (missing, store) = (database.missing_file()?, database.open().await?);
    if let Some(path) = missing {
        terminal::note(format_args!(
            "Created a new, empty store at {}. A service knows only the tokens in its own: if it has another, \
             set DATABASE_URL to that.",
            std::path::absolute(&path).unwrap_or(path).display()
        ));
    }
    let outcome = match action {
        Action::Create { name, approver } => create(&store, name, approver.map(|id| UserId::new(id.as_str()))).await,
        Action::List { json } => list(&store, json).await,
        Action::Revoke { name } => match store.revoke_tokens(&name, Utc::now()).await? {
            0 => Err(Fault::unusable(format!("no token in use is named {name}"))),
            revoked => terminal::print(format_args!("Revoked {}.", count(revoked, "token"))),
        },
    };
    store.close().await;
    outcome
}

async fn create(store: &Store, name: Name, approver: Option<UserId>) -> Result<(), Fault> {
    let secret = credential::mint()?;
    let user =
        ["SUDO_USER", "USER", "LOGNAME"].into_iter().find_map(|name| crate::config::variable(name).ok().flatten());
    let created_by = Name::new(user.as_deref().unwrap_or("unknown"));
    let token = Token { name, approver, created_at: Utc::now(), created_by, revoked_at: None };
    store.add_token(&credential::digest(&secret), token).await?;
    terminal::print(secret)
}

async fn list(store: &Store, as_json: bool) -> Result<(), Fault> {
    let tokens = store.tokens().await?;
    if as_json {
        let row = |Token { name, approver, created_at, created_by, revoked_at }: &Token| json!({"name": name, "approver": approver, "created_at": created_at, "created_by": created_by, "revoked_at": revoked_at});
        return terminal::print_json(&tokens.iter().map(row).collect::<Vec<_>>());
    }
    tokens.iter().try_for_each(|Token { name, approver, created_at, created_by, revoked_at }| {
        let approves = approver.as_ref().map_or("cannot approve".to_owned(), |id| format!("approves as {id}"));
        let revoked = revoked_at.map(|at| format!(", revoked {}", date_and_clock(at))).unwrap_or_default();
        terminal::print(format_args!(
            "{name:<20} {approves:<24} created {} by {created_by}{revoked}",
            date_and_clock(*created_at)
        ))
    })
}
