//! The Kubernetes provider, against a stand-in for the API server.

mod clusters;
mod history;
mod patch;
mod reads;
mod recorded;
mod stand_in;
