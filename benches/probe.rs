//! Readings of a running node.

use std::fs;

use crate::support::Server;

/// From `/metrics`, by its name without the prefix.
pub fn gauge(node: &Server, name: &str) -> usize {
    let (page, series) = (node.get("/metrics").text, format!("sentinel_{name} "));
    page.lines().find_map(|line| line.strip_prefix(&series)).unwrap().parse().unwrap()
}

pub fn resident_megabytes(node: &Server) -> f64 {
    megabytes(node, "VmRSS:")
}

pub fn peak_megabytes(node: &Server) -> f64 {
    megabytes(node, "VmHWM:")
}

fn megabytes(node: &Server, field: &str) -> f64 {
    let status = fs::read_to_string(format!("/proc/{}/status", node.process_id())).unwrap();
    let kibibytes = status.lines().find_map(|line| line.strip_prefix(field)?.trim().strip_suffix(" kB")).unwrap();
    kibibytes.parse::<f64>().unwrap() * 1024.0 / 1e6
}
