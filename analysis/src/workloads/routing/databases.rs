//! A client whose database settings differ from its server's, its peers' or its own last release's.
//!
//! Values are only compared. A Fault names a variable and where it comes from, and never what it holds.

use std::collections::{BTreeMap, BTreeSet};

use sentinel_domain::{
    conclusion::CauseKind,
    figure::listed,
    finding::{BrokenCalls, CallStage, Proof},
    observation::KubeObject,
};
use serde_json::Value;

use super::{
    Found,
    address::nearly,
    calls::{Calls, broken},
    settings::{self, Label, Origin, Variable, Variables, own_containers},
    site::{Key, Site, Workload, key, ports},
};
use crate::workloads::{Fault, fields::text};

const ENGINES: [&str; 7] = ["mysql", "mariadb", "percona", "postgres", "postgis", "mongo", "mssql"];
/// With fewer peers in agreement, nothing says which side is wrong.
const FEWEST_PEERS: usize = 2;

/// Whether a pod's spec runs a database server, going by its images' names.
pub fn is_database(spec: &Value) -> bool {
    own_containers(spec).any(|container| {
        let image = text(&container["image"]).rsplit('/').next().unwrap_or_default();
        let name = image.split([':', '@']).next().unwrap_or_default();
        ENGINES.iter().any(|it| name.contains(it))
            && !["exporter", "express", "operator", "postgrest"].iter().any(|it| name.contains(it))
    })
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    User,
    Password,
    Name,
}

impl Part {
    fn of(name: &str) -> Option<Self> {
        let label = Label::new(name);
        let ends = |endings: &[&str]| label.is_of_a_database() && label.stem(endings).is_some();
        [
            (Self::Password, ends(&["PASSWORD", "PASSWD", "PASS", "PWD"])),
            (Self::User, ends(&["USER", "USERNAME"])),
            (Self::Name, ends(&["DATABASE", "DB", "DBNAME", "NAME"]) || name == "DB_NAME"),
        ]
        .into_iter()
        .find_map(|(part, is)| is.then_some(part))
    }

    fn fault(self, proof: Proof, client: &Workload<'_>, detail: String) -> Fault {
        let kind = match self {
            Self::Name => CauseKind::DatabaseNameMismatch,
            Self::User | Self::Password => CauseKind::DatabaseCredentialsMismatch,
        };
        let calls = BrokenCalls {
            stage: CallStage::Login,
            callers: vec![client.service.clone()],
            hosts: Vec::new(),
            port: None,
        };
        Fault::new(proof, kind, detail).breaking(calls)
    }
}

/// A workload's settings for a database, each with its variable's name.
type Login<'w, 'a> = BTreeMap<Part, Vec<(&'w str, &'w Variable<'a>)>>;

fn login<'w, 'a>(variables: &'w [Variables<'a>]) -> Login<'w, 'a> {
    let mut login = Login::new();
    for (name, variable) in variables.iter().flatten() {
        if let Some(part) = Part::of(name) {
            login.entry(part).or_default().push((name, variable));
        }
    }
    login
}

/// With several, nothing says which belongs to which database.
fn only<'w, 'a>(login: &Login<'w, 'a>, part: Part) -> Option<(&'w str, &'w Variable<'a>)> {
    login.get(&part).filter(|it| it.len() == 1).map(|it| it[0])
}

/// What is equal exactly when two variables are known to be.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Identity<'w> {
    Value(&'w str),
    From(Origin<'w>),
}

fn identity<'w>(variable: &'w Variable<'_>) -> Identity<'w> {
    variable.value.as_deref().filter(|it| !it.contains("$(")).map_or(Identity::From(variable.origin), Identity::Value)
}

/// Two references that differ may still hold one value.
fn difference(a: Identity<'_>, b: Identity<'_>) -> Option<Proof> {
    match (a, b) {
        _ if a == b => None,
        (Identity::Value(_), Identity::Value(_)) => Some(Proof::Indicated),
        _ => Some(Proof::Hinted),
    }
}

fn told(origin: Origin<'_>) -> String {
    match origin {
        Origin::Template | Origin::Pod => "the pod template".to_owned(),
        Origin::ConfigMap { name, .. } => format!("ConfigMap {name}"),
        Origin::Secret { name, .. } => format!("Secret {name}"),
    }
}

struct Client<'a> {
    workload: &'a Workload<'a>,
    login: Login<'a, 'a>,
    /// The one database that it is known to call.
    server: Option<&'a Workload<'a>>,
}

pub fn faults<'a>(site: &'a Site<'a>, calls: &Calls<'a>) -> Vec<Found<'a>> {
    let clients = site.workloads().filter(|it| it.is_wanted() && !is_database(it.spec())).map(|workload| {
        let servers = calls.from(workload).iter().filter_map(|it| site.owner(site.backends(it.service()?).first()?));
        let servers: BTreeMap<_, _> =
            servers.filter(|it| is_database(it.spec())).map(|it| (key(it.object), it)).collect();
        let server = servers.values().next().copied().filter(|_| servers.len() == 1);
        Client { workload, login: login(&workload.variables), server }
    });
    let clients: Vec<Client<'a>> = clients.collect();
    let mut passwords: BTreeMap<_, BTreeMap<Identity<'a>, Vec<&Client<'a>>>> = BTreeMap::new();
    for client in &clients {
        if let Some((account, (_, password))) = account(client).zip(only(&client.login, Part::Password)) {
            passwords.entry(account).or_default().entry(identity(password)).or_default().push(client);
        }
    }
    let usual: BTreeMap<_, _> = passwords
        .iter()
        .filter_map(|(account, all)| {
            let (password, peers) = all.iter().max_by_key(|(_, peers)| peers.len())?;
            let is_majority = peers.len() >= FEWEST_PEERS && 2 * peers.len() > all.values().map(Vec::len).sum();
            is_majority.then_some((*account, (*password, peers.as_slice())))
        })
        .collect();
    let served = served_ports(site);

    let mut found = Vec::new();
    for client in &clients {
        let peers = account(client).and_then(|it| usual.get(&it));
        let faults = [
            against_server(client),
            peers.and_then(|(password, peers)| against_peers(client, *password, peers)),
            overridden(client),
            edited(site, client),
            lone_port(calls, client.workload, &served),
        ];
        let since = site.recently([client.workload.release()]);
        let best = faults.into_iter().flatten().rev().max_by_key(|it| it.proof);
        found.extend(best.map(|fault| (client.workload.object, fault.since(since))));
    }
    found
}

fn account<'a>(client: &Client<'a>) -> Option<(Key<'a>, Identity<'a>)> {
    Some((key(client.server?.object), identity(only(&client.login, Part::User)?.1)))
}

/// A server's variables only set it up, and it may since have been given other accounts and databases.
fn against_server(client: &Client<'_>) -> Option<Fault> {
    let server = client.server?;
    let (theirs, title) = (login(&server.variables), server.title());
    let has =
        |part, own: &Variable<'_>| theirs.get(&part).into_iter().flatten().any(|(_, it)| identity(it) == identity(own));
    for part in [Part::User, Part::Name] {
        if let Some(((name, own), (_, its))) = only(&client.login, part).zip(only(&theirs, part))
            && own.value.as_ref().zip(its.value.as_ref()).is_some_and(|(own, its)| own != its && nearly(own, its))
        {
            let fault =
                part.fault(Proof::Hinted, client.workload, format!("{name} is nearly, but not, what {title} is given"));
            return Some(
                fault.mended_by(format!("In {}, set {name} to what {title} is given.", client.workload.title())),
            );
        }
    }
    let ((_, user), (name, password)) = only(&client.login, Part::User).zip(only(&client.login, Part::Password))?;
    let is_root = user.value.as_deref() == Some("root");
    let is_known = is_root
        || has(Part::User, user)
        || (user.value.as_deref() == Some("postgres") && !theirs.contains_key(&Part::User));
    if !is_known || has(Part::Password, password) {
        return None;
    }
    let is_of_account = |name: &str| name.contains("ROOT") == is_root && !name.contains("REPL");
    let (_, its) = theirs.get(&Part::Password)?.iter().find(|(name, _)| is_of_account(name))?;
    let proof = difference(identity(password), identity(its))?;
    let (from, right) = (told(password.origin), told(its.origin));
    let detail = format!("{name}, from {from}, is not the password that {title} has for that user from {right}");
    let fix = format!("In {}, give {name} the password that {title} has.", client.workload.title());
    Some(Part::Password.fault(proof, client.workload, detail).mended_by(fix))
}

fn against_peers(client: &Client<'_>, usual: Identity<'_>, peers: &[&Client<'_>]) -> Option<Fault> {
    let (name, password) = only(&client.login, Part::Password)?;
    let proof = difference(identity(password), usual)?;
    let peers = listed(peers.iter().map(|it| &it.workload.service));
    let detail =
        format!("{name}, from {}, differs from what {peers} use for the same user and server", told(password.origin));
    let fix = format!("In {}, give {name} the password that its peers use.", client.workload.title());
    Some(Part::Password.fault(proof, client.workload, detail).mended_by(fix))
}

/// A value in the template that hides the one which a Secret provides.
fn overridden(client: &Client<'_>) -> Option<Fault> {
    let mut settings = client.login.iter().flat_map(|(part, all)| all.iter().map(move |(name, it)| (*part, name, it)));
    settings.find_map(|(part, name, variable)| {
        let hidden = variable.overrides.filter(|it| matches!(it, Origin::Secret { .. }))?;
        let (from, hidden) = (told(variable.origin), told(hidden));
        let proof =
            if variable.origin == Origin::Template && part != Part::Name { Proof::Indicated } else { Proof::Hinted };
        let fault = part.fault(proof, client.workload, format!("{name}, from {from}, overrides the one in {hidden}"));
        Some(
            fault
                .mended_by(format!("Remove {name} from env of {}, so that {hidden} sets it.", client.workload.title())),
        )
    })
}

/// A setting that the last release changed. So does every rotation of a password, so that alone is only a hint.
fn edited<'a>(site: &'a Site<'a>, client: &Client<'a>) -> Option<Fault> {
    let workload = client.workload;
    let earlier: &KubeObject = workload.revisions.get(1).filter(|_| !client.login.is_empty())?;
    let containers = own_containers(earlier.at("/spec/template/spec"));
    let before: Vec<_> = containers.map(|it| settings::variables(site.cluster, workload.namespace(), it)).collect();
    site.recently([workload.release()])?;
    let mut settings = client.login.iter().flat_map(|(part, all)| all.iter().map(move |(name, it)| (*part, name, it)));
    settings.find_map(|(part, name, variable)| {
        let old = before.iter().find_map(|it| it.get(*name));
        old.is_none_or(|old| identity(old) != identity(variable)).then(|| {
            let detail = format!("{name}, from {}, is not what the release before had", told(variable.origin));
            let fix = format!("In {}, restore {name} as ReplicaSet {} has it.", workload.title(), earlier.name());
            part.fault(Proof::Hinted, workload, detail).mended_by(fix)
        })
    })
}

/// The ports of each namespace's Services that lead to a database.
fn served_ports<'a>(site: &'a Site<'a>) -> BTreeMap<&'a str, BTreeSet<u16>> {
    let mut served: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for server in site.workloads().filter(|it| is_database(it.spec()) && site.has_services_of(it.namespace())) {
        served.entry(server.namespace()).or_default().extend(server.fronts.iter().flat_map(|it| ports(it)));
    }
    served
}

/// A port whose host is in a Secret. It can still be held against every database of the namespace.
fn lone_port<'a>(calls: &Calls<'a>, client: &'a Workload<'a>, served: &BTreeMap<&str, BTreeSet<u16>>) -> Option<Fault> {
    let served = served.get(client.namespace()).filter(|it| !it.is_empty())?;
    if calls.from(client).iter().any(|it| it.names_a_database) {
        return None;
    }
    client.variables.iter().flatten().find_map(|(name, variable)| {
        let label = Label::new(name);
        label.port_stem().filter(|_| label.is_of_a_database())?;
        let port: u16 = variable.value.as_ref()?.trim().parse().ok().filter(|it| !served.contains(it))?;
        // The host may well be a database outside the cluster, unless the port was put in place of the Secret's.
        let is_slip = variable.overrides.is_some() || served.iter().any(|it| it.abs_diff(port) <= 10);
        let proof = if is_slip { Proof::Indicated } else { Proof::Hinted };
        let detail = format!("{name} is port {port}, but the databases of its namespace serve port {}", listed(served));
        let right = served.iter().min_by_key(|it| it.abs_diff(port))?;
        let fault = Fault::new(proof, CauseKind::DatabasePortMismatch, detail);
        let fault =
            fault.breaking(BrokenCalls { port: Some(port), ..broken(CallStage::Connection, [client], Vec::new()) });
        Some(fault.mended_by(format!("In {}, set {name} to {right}.", told_holder(client, variable.origin))))
    })
}

fn told_holder(workload: &Workload<'_>, origin: Origin<'_>) -> String {
    if origin == Origin::Template { workload.title() } else { told(origin) }
}
