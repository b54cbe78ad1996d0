//! What of a setting a capture may keep: the hosts and ports that these rules hold against the Services.

use std::collections::{BTreeSet, HashMap};

use super::{
    address::{Address, in_value, nearly},
    files,
    settings::Label,
    site::MOST_COMPARED,
};

/// `user:1234` looks like an address too, so a host is kept only if it is, or is nearly, a Service's name.
#[derive(Default)]
pub struct Addresses {
    services: BTreeSet<String>,
    is_near: HashMap<String, bool>,
}

impl Addresses {
    pub fn among(services: BTreeSet<String>) -> Self {
        Self { services, is_near: HashMap::new() }
    }

    fn is_kept(&mut self, address: &Address) -> bool {
        let Self { services, is_near } = self;
        *is_near.entry(address.host.clone()).or_insert_with(|| {
            let first = address.host.split('.').next().unwrap_or_default();
            let is_inside = address.host.split('.').count() <= 2 || address.host.contains(".svc");
            is_inside && (services.contains(first) || services.iter().take(MOST_COMPARED).any(|it| nearly(first, it)))
        })
    }

    /// What may be kept of a variable's value, which the rules read as they would the whole.
    pub fn of_variable(&mut self, name: &str, value: &str) -> Option<String> {
        let label = Some(Label::new(name)).filter(Label::may_be_called)?;
        if label.port_stem().is_some() || name == "PORT" {
            return value.parse::<u16>().ok().map(|port| port.to_string());
        }
        let addresses = in_value(value.trim(), label.host_stem().is_some());
        let kept: Vec<_> = addresses.iter().filter(|it| self.is_kept(it)).map(written).collect();
        (!kept.is_empty()).then(|| kept.join(","))
    }

    /// As [`Self::of_variable`], for a file: a line for each address.
    pub fn of_file(&mut self, file: &str) -> Vec<String> {
        let contents = files::read(file);
        let is_upstream = |it: &Address| it.port.is_none() && contents.upstreams.contains(&it.host);
        let kept = contents.entries.iter().filter(|it| !is_upstream(&it.address) && self.is_kept(&it.address));
        let line = |it: &files::Entry| match (it.is_route, it.address.is_database) {
            (true, _) => format!("proxy_pass {};", written(&it.address)),
            (_, true) => format!("jdbc://{}", written(&it.address)),
            _ if it.address.usual_port.is_some() && it.address.port.is_none() => written(&it.address),
            _ => format!("tcp://{}", written(&it.address)),
        };
        kept.map(line).collect()
    }
}

/// A port that is only implied stays so, since the rules trust it less.
fn written(address: &Address) -> String {
    match (address.port, address.usual_port) {
        (None, Some(80)) => format!("http://{}", address.host),
        (None, Some(443)) => format!("https://{}", address.host),
        (Some(port), _) | (None, Some(port)) => format!("{}:{port}", address.host),
        (None, None) => address.host.clone(),
    }
}
