//! `sentinel mcp`

use rmcp::{ServiceExt, transport::stdio};

use crate::{fault::Fault, mcp::Tools};

#[derive(clap::Args)]
#[command(
    after_help = "The token is read from SENTINEL_TOKEN, or else from SENTINEL_API_TOKEN. `diagnose` needs none."
)]
pub struct Arguments {
    /// The service's address [default: SENTINEL_URL, or else http://127.0.0.1:8080]
    #[arg(long)]
    url: Option<String>,
}

pub async fn run(Arguments { url }: Arguments) -> Result<(), Fault> {
    let running = Tools::new(url).serve(stdio()).await;
    let running = running.map_err(|error| Fault::failed(format!("no MCP client began a session: {error}")))?;
    running.waiting().await.map(drop).map_err(Fault::failed)
}
