//! The calls that workloads' settings show.

use std::collections::{BTreeMap, BTreeSet};

use sentinel_domain::{
    Name, ServiceName, Time,
    finding::{BrokenCalls, CallStage},
    observation::KubeObject,
};

use super::{
    address::{Address, in_value},
    files::{self, Contents},
    names::{Target, resolve},
    settings::{self, Label, Origin, Variables, expanded, own_containers},
    site::{Key, Site, Workload, key},
};
use crate::workloads::fields::{items, text};

const MOST_PER_WORKLOAD: usize = 300;
/// The most callers that a Finding names.
const MOST_CALLERS: usize = 50;

/// Where an address is written.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place<'a> {
    Variable { name: String, origin: Origin<'a> },
    Argument,
    File { config_map: &'a str, key: &'a str, is_route: bool },
}

impl<'a> Place<'a> {
    pub fn config_map(&self) -> Option<&'a str> {
        match self {
            Self::Variable { origin: Origin::ConfigMap { name, .. }, .. } => Some(name),
            Self::File { config_map, .. } => Some(config_map),
            Self::Variable { .. } | Self::Argument => None,
        }
    }

    /// As the subject of a sentence.
    pub fn told(&self) -> String {
        match self {
            Self::Variable { name, .. } => name.clone(),
            Self::Argument => "an argument".to_owned(),
            Self::File { key, is_route: true, .. } => format!("a route in {key}"),
            Self::File { key, .. } => format!("an address in {key}"),
        }
    }

    /// The object to edit.
    pub fn holder(&self, workload: &Workload<'_>) -> String {
        self.config_map().map_or_else(|| workload.title(), |name| format!("ConfigMap {name}"))
    }
}

pub struct Call<'a> {
    pub from: &'a Workload<'a>,
    pub address: Address,
    pub place: Place<'a>,
    /// Where the port is written, if that is apart from the host.
    pub port_place: Option<Place<'a>>,
    /// Whether its name or its form leaves no doubt that it is an address.
    pub is_certain: bool,
    pub names_a_database: bool,
    pub target: Target<'a>,
}

impl<'a> Call<'a> {
    pub fn service(&self) -> Option<&'a KubeObject> {
        match self.target {
            Target::Service(service) => Some(service),
            _ => None,
        }
    }

    pub fn recently(&self, site: &Site<'a>) -> Option<Time> {
        let maps = [&self.place].into_iter().chain(&self.port_place).filter_map(Place::config_map);
        let maps = maps.filter_map(|name| site.cluster.get("ConfigMap", self.from.namespace(), name));
        site.recently(maps.chain([self.from.release()]))
    }
}

pub struct Calls<'a> {
    pub all: Vec<Call<'a>>,
    by_service: BTreeMap<Key<'a>, Vec<usize>>,
    by_caller: BTreeMap<Key<'a>, std::ops::Range<usize>>,
}

impl<'a> Calls<'a> {
    pub fn new(site: &'a Site<'a>) -> Self {
        let mut calls = Self { all: Vec::new(), by_service: BTreeMap::new(), by_caller: BTreeMap::new() };
        // Many workloads mount the same file, and name the same host.
        let mut contents: BTreeMap<(Key<'a>, &str), Contents> = BTreeMap::new();
        let mut targets: BTreeMap<(&str, String), Target<'a>> = BTreeMap::new();
        for from in site.workloads().filter(|it| it.is_wanted()) {
            let mut found = in_template(from);
            let files = settings::files(site.cluster, from.namespace(), from.spec());
            for file in &files {
                contents.entry((key(file.config_map), file.key)).or_insert_with(|| files::read(file.text));
            }
            let files = || files.iter().filter_map(|it| Some((it, contents.get(&(key(it.config_map), it.key))?)));
            // These names never reach the DNS.
            let aliases = items(&from.spec()["hostAliases"]).iter().flat_map(|it| items(&it["hostnames"])).map(text);
            let local: BTreeSet<&str> = files().flat_map(|(_, it)| &it.upstreams).map(String::as_str).collect();
            for (file, entry) in files().flat_map(|(file, it)| it.entries.iter().map(move |entry| (file, entry))) {
                if entry.address.port.is_some() || !local.contains(entry.address.host.as_str()) {
                    let place =
                        Place::File { config_map: file.config_map.name(), key: file.key, is_route: entry.is_route };
                    let is_certain = entry.is_route || entry.address.is_database;
                    found.push(Call { is_certain, ..Call::new(from, entry.address.clone(), place, None) });
                }
            }
            let (aliases, first): (BTreeSet<&str>, _) = (aliases.collect(), calls.all.len());
            for mut call in found.into_iter().take(MOST_PER_WORKLOAD) {
                let (home, host) = (from.namespace(), &call.address.host);
                if !aliases.contains(host.as_str()) {
                    call.target = *targets.entry((home, host.clone())).or_insert_with(|| resolve(site, home, host));
                }
                if let Some(service) = call.service() {
                    calls.by_service.entry(key(service)).or_default().push(calls.all.len());
                }
                calls.all.push(call);
            }
            calls.by_caller.insert(key(from.object), first..calls.all.len());
        }
        calls
    }

    pub fn to(&self, service: &'a KubeObject) -> impl Iterator<Item = &Call<'a>> {
        self.by_service.get(&key(service)).into_iter().flatten().map(|index| &self.all[*index])
    }

    pub fn from(&self, workload: &Workload<'a>) -> &[Call<'a>] {
        self.by_caller.get(&key(workload.object)).map_or(&[], |it| &self.all[it.clone()])
    }

    /// The calls that fail when nothing answers behind a Service.
    pub fn broken_at(&self, site: &Site<'a>, service: &'a KubeObject) -> BrokenCalls {
        broken(CallStage::Connection, self.to(service).map(|it| it.from), site.names_of(service))
    }
}

pub fn broken<'a>(
    stage: CallStage,
    callers: impl IntoIterator<Item = &'a Workload<'a>>,
    hosts: Vec<Name>,
) -> BrokenCalls {
    let callers: BTreeSet<&ServiceName> = callers.into_iter().map(|it| &it.service).collect();
    BrokenCalls { stage, callers: callers.into_iter().take(MOST_CALLERS).cloned().collect(), hosts, port: None }
}

impl<'a> Call<'a> {
    fn new(from: &'a Workload<'a>, address: Address, place: Place<'a>, label: Option<&Label>) -> Self {
        Self {
            is_certain: address.is_database || label.is_some_and(Label::names_an_address),
            names_a_database: address.is_database || label.is_some_and(Label::is_of_a_database),
            from,
            address,
            place,
            port_place: None,
            target: Target::Unknown,
        }
    }
}

fn in_template<'a>(from: &'a Workload<'a>) -> Vec<Call<'a>> {
    let mut calls = Vec::new();
    for (container, variables) in own_containers(from.spec()).zip(&from.variables) {
        let of_variables = variables.iter().filter_map(|(name, it)| {
            Some((Label::new(name), it.value.clone()?, Place::Variable { name: name.clone(), origin: it.origin }))
        });
        let settings: Vec<_> = of_variables.chain(flags(container, variables)).collect();
        let ports: BTreeMap<&str, _> = settings
            .iter()
            .filter_map(|(label, value, place)| Some((label.port_stem()?, (value.trim().parse::<u16>().ok()?, place))))
            .collect();
        for (label, value, place) in settings.iter().filter(|(label, ..)| label.may_be_called()) {
            for address in in_value(value.trim(), label.host_stem().is_some()) {
                let mut call = Call::new(from, address, place.clone(), Some(label));
                if let Some((port, place)) = label.host_stem().and_then(|stem| ports.get(stem))
                    && call.address.port.is_none()
                {
                    (call.address.port, call.port_place) = (Some(*port), Some((*place).clone()));
                }
                calls.push(call);
            }
        }
    }
    calls
}

/// `--name=value`, `--name value` and `-Dname=value`. A URL that follows no flag has an empty name.
fn flags<'a>(container: &serde_json::Value, variables: &Variables<'a>) -> Vec<(Label, String, Place<'a>)> {
    let words = items(&container["command"]).iter().chain(items(&container["args"]));
    let words: Vec<String> = words.take(MOST_PER_WORKLOAD).filter_map(|it| expanded(text(it), variables)).collect();
    let settings = words.iter().enumerate().filter_map(|(index, word)| {
        let before = index.checked_sub(1).map(|it| words[it].as_str());
        let (name, value) = match (word.split_once('='), before) {
            (Some((name, value)), _) if name.starts_with('-') => (name.strip_prefix("-D").unwrap_or(name), value),
            (_, Some(flag)) if flag.starts_with("--") && !flag.contains('=') => (flag, word.as_str()),
            _ if word.contains("://") => ("", word.as_str()),
            _ => return None,
        };
        Some((Label::new(name), value.to_owned(), Place::Argument))
    });
    settings.collect()
}
