//! `infra.*`: isolated contexts, and the cluster. Only the rollback changes anything.

mod contexts;
mod deployment;
mod rollback;
mod trials;
