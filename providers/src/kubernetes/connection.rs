//! From credentials to a client. No error here quotes a file's contents or a plugin's output.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use http::Uri;
use kube::{
    Client, Config,
    config::{KubeConfigOptions, Kubeconfig, KubeconfigError},
};
use sentinel_domain::{Name, figure::listed};

use crate::http::is_loopback;

const MAX_KUBECONFIG_BYTES: u64 = 4 << 20;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Credentials {
    /// The service account of the pod that we run in.
    InCluster,
    /// The files are merged as kubectl merges them. Without a context, their current one is used.
    Kubeconfig { files: Vec<PathBuf>, context: Option<String> },
}

#[derive(Debug, thiserror::Error)]
#[error("{origin}: {cause}")]
pub struct ConnectionError {
    origin: String,
    cause: String,
}

/// A client for one API server. Opening it sends nothing.
#[derive(Clone)]
pub struct Connection {
    pub(super) client: Client,
    pub(super) deadline: Duration,
    context: Name,
}

impl Connection {
    /// `deadline` bounds each request, from connecting to the last byte of its reply.
    pub async fn open(credentials: &Credentials, deadline: Duration) -> Result<Self, ConnectionError> {
        let (origin, loaded) = match credentials {
            Credentials::InCluster => {
                let config = Config::incluster().map_err(|error| error.to_string());
                ("the pod's service account".to_owned(), config.map(|config| (config, Name::new("in-cluster"))))
            }
            Credentials::Kubeconfig { files, context } => {
                (origin(files), select(merged(files)?, context.clone()).await)
            }
        };
        let unusable = |cause| ConnectionError { origin: origin.clone(), cause };
        let (mut config, context) = loaded.map_err(unusable)?;
        if config.cluster_url.host().is_none() || !matches!(config.cluster_url.scheme_str(), Some("http" | "https")) {
            return Err(unusable("the cluster's server is not a URL that starts with https://".to_owned()));
        }
        // The library would send a write again after a 429, 503 or 504. Retries are the gate's to decide.
        config.default_retry = false;
        config.connect_timeout = Some(CONNECT_TIMEOUT.min(deadline));
        (config.read_timeout, config.write_timeout) = (Some(deadline), Some(deadline));
        // Or else the time that a pooled connection lay idle would count against the next request.
        config.reset_reader_on_write = true;
        let client = Client::try_from(config).map_err(|error| unusable(why_no_client(&error).to_owned()))?;
        Ok(Self { client, deadline, context })
    }

    /// The kubeconfig's context, or `in-cluster`.
    pub fn context(&self) -> &Name {
        &self.context
    }
}

fn origin(files: &[impl AsRef<Path>]) -> String {
    let files: Vec<_> = files.iter().map(|file| file.as_ref().display().to_string()).collect();
    format!("kubeconfig {}", files.join(", "))
}

fn merged(files: &[PathBuf]) -> Result<Kubeconfig, ConnectionError> {
    files.iter().try_fold(Kubeconfig::default(), |merged, file| {
        let merged = read(file).and_then(|next| merged.merge(next).map_err(explain));
        merged.map_err(|cause| ConnectionError { origin: origin(&[file]), cause })
    })
}

fn read(file: &Path) -> Result<Kubeconfig, String> {
    let metadata = fs::metadata(file).map_err(|error| error.to_string())?;
    if !metadata.is_file() {
        return Err("it is not a file".to_owned());
    }
    if metadata.len() > MAX_KUBECONFIG_BYTES {
        return Err(format!("the file is larger than {MAX_KUBECONFIG_BYTES} bytes"));
    }
    Kubeconfig::read_from(file).map_err(explain)
}

async fn select(kubeconfig: Kubeconfig, context: Option<String>) -> Result<(Config, Name), String> {
    let context = context.or_else(|| kubeconfig.current_context.clone()).filter(|context| !context.is_empty());
    let context = context.ok_or("it has no current-context, and no context is configured")?;
    let name = Name::new(&context);
    if !kubeconfig.contexts.is_empty() && kubeconfig.contexts.iter().all(|it| it.name != context) {
        let known = listed(kubeconfig.contexts.iter().map(|it| Name::new(&it.name)));
        return Err(format!("it has no context {name:?}; it has {known}"));
    }
    let cluster = kubeconfig.contexts.iter().find(|it| it.name == context).and_then(|it| it.context.as_ref());
    let cluster = cluster.and_then(|context| kubeconfig.clusters.iter().find(|it| it.name == context.cluster));
    let names_proxy = cluster.and_then(|it| it.cluster.as_ref()?.proxy_url.as_ref()).is_some_and(|url| !url.is_empty());
    let options = KubeConfigOptions { context: Some(context), ..KubeConfigOptions::default() };
    let mut config = Config::from_custom_kubeconfig(kubeconfig, &options).await.map_err(explain)?;
    // A proxy from the environment is meant for other machines.
    let is_local = config.cluster_url.host().is_some_and(is_loopback);
    config.proxy_url = config.proxy_url.take().filter(|_| names_proxy || !is_local).map(with_scheme);
    Ok((config, name))
}

/// `HOST:PORT` stands for a plain HTTP proxy, as it does for kubectl and curl.
fn with_scheme(proxy: Uri) -> Uri {
    if proxy.scheme().is_some() { proxy } else { format!("http://{proxy}").parse().unwrap_or(proxy) }
}

fn explain(error: KubeconfigError) -> String {
    match error {
        KubeconfigError::ReadConfig(error, _) => error.to_string(),
        KubeconfigError::Parse(error) => {
            let line = error.location().map(|place| format!(" (line {})", place.line()));
            format!("it is not a kubeconfig in YAML or JSON{}", line.unwrap_or_default())
        }
        KubeconfigError::LoadContext(name) => format!("it has no context {:?}", Name::new(name)),
        KubeconfigError::LoadClusterOfContext(name) => format!("it has no cluster {:?}", Name::new(name)),
        KubeconfigError::MissingClusterUrl | KubeconfigError::ParseClusterUrl(_) => {
            "the cluster's server is missing or is not a URL".to_owned()
        }
        KubeconfigError::LoadCertificateAuthority(_) | KubeconfigError::ParseCertificates(_) => {
            "its certificate authority cannot be read".to_owned()
        }
        KubeconfigError::KindMismatch | KubeconfigError::ApiVersionMismatch => {
            "its kind or apiVersion differs from that of the files before it".to_owned()
        }
        _ => "its client certificate, key or proxy URL cannot be read".to_owned(),
    }
}

fn why_no_client(error: &kube::Error) -> &'static str {
    match error {
        kube::Error::Auth(_) => "the user's token, token file or credential plugin cannot be used",
        kube::Error::ProxyProtocolUnsupported { .. } | kube::Error::ProxyProtocolDisabled { .. } => {
            "its proxy (proxy-url or HTTPS_PROXY) must start with http:// or https://"
        }
        _ => "its certificates or key cannot be used",
    }
}
