//! `sentinel migrate`

use crate::{fault::Fault, terminal, wiring::Database};

pub async fn run() -> Result<(), Fault> {
    let store = Database::named()?.open().await?;
    store.ping().await?;
    store.close().await;
    terminal::print(format_args!("The store is up to date."))
}
