//! Containers of one pod that want the same port. They share a network, so the later one cannot listen.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;
use sentinel_domain::{conclusion::CauseKind, finding::Proof};
use serde_json::Value;

use super::{
    Fault,
    cluster::Cluster,
    containers::{Container, serving},
    fields::{items, text},
};
use crate::pattern;

const MOST_ARGUMENT_BYTES: usize = 4000;

pub fn clash<'a>(cluster: &Cluster<'a>, container: &Container<'a>) -> Option<Fault> {
    if container.is_init || container.restarts == 0 || container.has_settled() {
        return None;
    }
    let others = serving(container.pod.at("/spec")).filter(|other| other["name"] != container.spec["name"]);
    let (own_declared, own) = (declared(container.spec), wanted(container.spec));
    let clashes = others.filter_map(|other| {
        let (its_declared, its) = (declared(other), wanted(other));
        let twice = own_declared.intersection(&its_declared).next();
        let port = twice.or_else(|| own.intersection(&its).next())?;
        // An argument or a variable may be the port of something that it calls. Its value is not for a Finding either.
        let proof = if twice.is_some() { Proof::Shown } else { Proof::Indicated };
        let is_declared = own_declared.contains(port) || its_declared.contains(port);
        let port = if is_declared { format!("port {}", port.0) } else { "the same port".to_owned() };
        let (name, other) = (container.own_name(), text(&other["name"]));
        let detail = format!("{} keeps exiting, and both it and container {other} take {port}", container.name());
        let workload = cluster.workload_text(container.pod);
        let fix = format!("Move container {other} or {name} of {workload} to another port: both take {port}.");
        Some(Fault::new(proof, CauseKind::ContainerPortConflict, detail).mended_by(fix))
    });
    clashes.max_by_key(|fault| fault.proof)
}

/// Number and protocol.
type Port<'a> = (u64, &'a str);

fn declared(container: &Value) -> BTreeSet<Port<'_>> {
    let ports = items(&container["ports"]).iter();
    ports.filter_map(|it| Some((it["containerPort"].as_u64()?, it["protocol"].as_str().unwrap_or("TCP")))).collect()
}

/// The ports that it declares, and those on which its arguments or variables tell it to listen.
fn wanted(container: &Value) -> BTreeSet<Port<'_>> {
    static ARGUMENT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i-u)(?:(?:^|\s)-(?:-|D)?(?:(?:server|http|listen)[.-])?port[= ]|\s-[a-z]*l[a-z]* (?:-[a-z]+ )*|",
            r"httpd (?:-[a-z]+ )*|http\.server |listen[ :=]+|(?:0\.0\.0\.0|\[::\]|[= ]):)([0-9]{2,5})\b",
        ))
    });
    let words = items(&container["command"]).iter().chain(items(&container["args"])).map(text);
    let line = words.collect::<Vec<_>>().join(" ");
    let line = &line[..line.floor_char_boundary(MOST_ARGUMENT_BYTES)];
    let arguments = ARGUMENT.captures_iter(line).filter_map(|found| found[1].parse().ok());
    let variables = listening_variables(container).filter_map(|it| text(it).parse().ok());
    arguments.chain(variables).map(|port| (port, "TCP")).chain(declared(container)).collect()
}

/// The values of the variables that tell a container on which port to listen.
pub fn listening_variables(container: &Value) -> impl Iterator<Item = &Value> {
    const NAMES: [&str; 6] = ["PORT", "SERVER_PORT", "HTTP_PORT", "GRPC_PORT", "LISTEN_PORT", "NGINX_PORT"];
    items(&container["env"]).iter().filter(|it| NAMES.contains(&text(&it["name"]))).map(|it| &it["value"])
}
