//! What each of a bundle's files means. Every reader puts its rows in one fixed order and drops repeated ones.

pub(super) mod capture;
pub mod catalog;
pub(super) mod changes;
pub mod code;
pub mod database;
pub mod faults;
pub(super) mod incident;
pub(super) mod kubernetes;
pub(super) mod log_files;
pub(super) mod logs;
pub(super) mod metrics;
pub mod paging;
pub mod profiles;
pub mod spans;
pub(super) mod topology;
pub(super) mod traces;

use super::read::Field;

const TIME: Field = Field::required("time").or(&["timestamp", "ts"]);
const SERVICE: Field = Field::required("service").or(&["service_name"]);
const INSTANCE: Field = Field::optional("instance").or(&["pod", "pod_name"]);
