//! `sentinel mode`

use sentinel_domain::{ServiceName, mode::Switch, time::date_and_clock};
use serde_json::json;

use crate::{
    client::{self, Client, Options},
    fault::Fault,
    modes::{Choice, Overview, ServiceMode},
    terminal,
};

const SWITCHES_SHOWN: usize = 10;

#[derive(clap::Args)]
pub struct Arguments {
    /// The mode to switch to. Without one, nothing changes
    #[arg(ignore_case = true)]
    mode: Option<Choice>,
    /// Switch or show one service, by its name or that or the id of its PagerDuty service
    #[arg(long, value_name = "NAME", value_parser = client::id::<ServiceName>, required_if_eq("mode", "follow"))]
    service: Option<ServiceName>,
    #[command(flatten)]
    options: Options,
}

pub async fn run(Arguments { mode, service, options }: Arguments) -> Result<(), Fault> {
    let client = Client::new(&options)?;
    let mut overview: Overview = match mode {
        Some(mode) => {
            let if_lost = "; the switch may have arrived, so look at `sentinel mode`";
            client.post(&["mode"], &json!({"mode": mode, "service": service}), if_lost).await?
        }
        None => client.get(&["mode"], &Vec::from_iter(service.iter().map(|it| ("service", it.to_string())))).await?,
    };
    if let Some(typed) = service {
        let meant = overview.service.clone().unwrap_or_else(|| typed.clone());
        if meant != typed {
            terminal::note(format_args!("{typed} is the service {meant}."));
        }
        narrow(&mut overview, meant);
    }
    if options.json { terminal::print_json(&overview) } else { terminal::print(page(&overview)) }?;
    if let Some(warning) = &overview.warning {
        terminal::note(format_args!("warning: {warning}"));
    }
    Ok(())
}

/// Keeps what bears on one service.
fn narrow(overview: &mut Overview, service: ServiceName) {
    overview.switches.retain(|switch| switch.service.as_ref().is_none_or(|it| *it == service));
    overview.services.retain(|it| it.service == service);
    if overview.services.is_empty() {
        let row = ServiceMode { service, mode: overview.mode, follows_installation: true, in_catalogue: false };
        overview.services.push(row);
    }
}

fn page(Overview { mode, services, switches, .. }: &Overview) -> String {
    let mut lines = vec![format!("The installation is in {mode}.")];
    let width = services.iter().map(|it| it.service.chars().count()).max().unwrap_or(0);
    let has_catalogue = services.iter().any(|it| it.in_catalogue);
    for ServiceMode { service, mode, follows_installation, in_catalogue } in services {
        let whose = if *follows_installation { "as the installation" } else { "its own" };
        let unknown = if *in_catalogue || !has_catalogue { "" } else { "; not in the catalogue" };
        lines.push(format!("  {service:<width$}  {mode:<9}  {whose}{unknown}"));
    }
    if !switches.is_empty() {
        lines.push("\nLatest switches".to_owned());
    }
    for Switch { service, mode, by, at } in switches.iter().take(SWITCHES_SHOWN) {
        let scope = service.as_deref().unwrap_or("the installation");
        let to = mode.map_or("follow the installation".to_owned(), |mode| mode.to_string());
        lines.push(format!("  {}  {scope} to {to}, by {by}", date_and_clock(*at)));
    }
    lines.join("\n")
}
