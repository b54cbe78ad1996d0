//! The Kubernetes provider, against a stand-in for the API server.

mod catalogue;
mod clusters;
mod history;
mod patch;
mod proxy;
mod reads;
mod recorded;
mod stand_in;
