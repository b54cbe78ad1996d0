//! `sentinel health`

use crate::{
    client::{Client, Options},
    fault::Fault,
    terminal,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// The service's address [default: SENTINEL_URL, or else http://127.0.0.1:8080]
    #[arg(long)]
    url: Option<String>,
}

pub async fn run(Arguments { url }: Arguments) -> Result<(), Fault> {
    let client = Client::even_without_token(&Options { url, json: false })?;
    let health: serde_json::Value = client.get(&["health"], &[]).await?;
    if health["status"] != "ok" {
        return Err(Fault::failed(format!("what answers at {} is not SENTINEL", client.base())));
    }
    terminal::print("ok")
}
