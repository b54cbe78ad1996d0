//! The way to outside systems: a proxy, and whose certificates are trusted.

use std::{error::Error, fs, path::PathBuf, time::Duration};

use reqwest::{Certificate, Client, NoProxy, Proxy, redirect, retry};
use sentinel_domain::Redacted;

use super::BaseUrl;

const CONNECT_DEADLINE: Duration = Duration::from_secs(10);
const MOST_CA_BYTES: u64 = 4 << 20;

#[derive(Debug, Clone, Default)]
pub struct Network {
    /// Without one, `HTTPS_PROXY` and `HTTP_PROXY` apply, except to loopback. `NO_PROXY` applies to both.
    pub proxy: Option<BaseUrl>,
    /// Certificates in PEM, trusted beside the system's.
    pub ca_file: Option<PathBuf>,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum NetworkError {
    #[error("{}: {cause}", file.display())]
    Certificates { file: PathBuf, cause: Redacted },
    #[error("cannot set up HTTP: {0}")]
    Client(Redacted),
}

/// Connections to one API.
#[derive(Debug, Clone)]
pub struct Transport {
    pub(super) client: Client,
    pub(super) base: BaseUrl,
}

impl Transport {
    pub fn base(&self) -> &BaseUrl {
        &self.base
    }
}

impl Network {
    pub fn to(&self, base: BaseUrl) -> Result<Transport, NetworkError> {
        let certificates = self.certificates()?;
        let build = |only_ours: bool| {
            // Only the gate repeats a request, and only the API decides which redirect to follow.
            let mut builder = (Client::builder().redirect(redirect::Policy::none()).retry(retry::never()))
                .user_agent(concat!("sentinel/", env!("CARGO_PKG_VERSION")))
                .connect_timeout(CONNECT_DEADLINE);
            builder = match &self.proxy {
                Some(proxy) => builder.proxy(Proxy::all(proxy.to_string())?.no_proxy(NoProxy::from_env())),
                None if base.is_loopback() => builder.no_proxy(),
                None => builder,
            };
            let certificates = certificates.clone();
            if only_ours { builder.tls_certs_only(certificates) } else { builder.tls_certs_merge(certificates) }.build()
        };
        // Building fails on a machine without CA certificates, which neither plain HTTP nor a private CA needs.
        let does_without = base.is_plain() || !certificates.is_empty();
        let client = build(false).or_else(|error| if does_without { build(true) } else { Err(error) });
        // A certificate is parsed only now.
        let client = client.map_err(|error| match (&self.ca_file, root_cause(&error).into()) {
            (Some(file), cause) => NetworkError::Certificates { file: file.clone(), cause },
            (None, cause) => NetworkError::Client(cause),
        })?;
        Ok(Transport { client, base })
    }

    fn certificates(&self) -> Result<Vec<Certificate>, NetworkError> {
        let Some(file) = &self.ca_file else { return Ok(Vec::new()) };
        let unusable = |cause: String| NetworkError::Certificates { file: file.clone(), cause: cause.into() };
        if fs::metadata(file).map_err(|error| unusable(error.to_string()))?.len() > MOST_CA_BYTES {
            return Err(unusable(format!("the file is larger than {MOST_CA_BYTES} bytes")));
        }
        let bytes = fs::read(file).map_err(|error| unusable(error.to_string()))?;
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        let found = Certificate::from_pem_bundle(text.as_bytes()).map_err(|error| unusable(root_cause(&error)))?;
        if found.is_empty() { Err(unusable("it holds no certificate in PEM".to_owned())) } else { Ok(found) }
    }
}

/// The outer errors name the URL and little else.
pub(super) fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error).to_string()
}
