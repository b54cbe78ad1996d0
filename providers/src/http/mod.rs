//! What every provider on HTTP has in common: one way out, with its limits, and one reading of a failure.

mod api;
mod base;
mod call;
mod credential;
mod incoming;
mod network;
mod paging;
mod quota;
mod response;

pub(crate) use self::base::is_loopback;
pub use self::{
    api::{Api, Dialect, Gates, Link, Reply},
    base::{BaseUrl, BaseUrlError},
    call::Call,
    credential::{Credential, Keys},
    network::{Network, NetworkError, Transport},
    paging::Pages,
    quota::{Allowance, Share},
    response::Response,
};
