//! Loads an incident bundle or a scenario folder. `docs/bundles.md` describes the files.
//!
//! A file as people really save it gives the same [`Bundle`] as a clean one, and one that could only be guessed at is
//! an error. `read` holds what is tolerated, for all files alike; `files` holds what each file means.

mod changes;
mod error;
pub(crate) mod files;
mod folder;
pub mod limits;
mod loader;
mod read;
pub(crate) mod telemetry;

use std::{fmt, sync::Arc};

use sentinel_domain::{
    Digest, ExternalId, ServiceName, Time,
    data::Signal,
    name::Urn,
    observation::{Change, Dependency, KubeObject},
    trigger::{Alert, Kind},
};

pub use self::{
    error::BundleError,
    folder::{Directory, Folder},
};
use self::{
    error::Flaw,
    files::{catalog::Catalog, code::Code, database::Database, faults::Faults, paging::Paging, profiles::Profiled},
    loader::Loader,
    telemetry::{ByService, Telemetry},
};
use crate::capture::{Captured, Outlook};

/// What was known about one incident. A part is `None` when its file is absent.
pub struct Bundle {
    pub alert: Alert,
    /// The Incident's or Watch's id, if the bundle gives one.
    pub id: Option<ExternalId>,
    pub kind: Kind,
    failure: Option<(Urn, Option<Urn>)>,
    /// Tells this bundle from others, wherever it is kept.
    pub(crate) fingerprint: Digest,
    pub(crate) telemetry: Arc<Telemetry>,
    /// The telemetry that follows a rollback.
    pub(crate) after: Option<Telemetry>,
    pub(crate) topology: Option<ByService<Dependency>>,
    pub(crate) changes: Option<ByService<Change>>,
    /// Those of the ConfigMaps among `objects`.
    pub(crate) edits: Vec<Arc<Change>>,
    pub(crate) profiles: Option<ByService<Profiled>>,
    pub(crate) objects: Option<Vec<Arc<KubeObject>>>,
    pub(crate) database: Option<Database>,
    pub(crate) code: Option<Code>,
    pub(crate) paging: Option<Paging>,
    pub(crate) catalog: Option<Catalog>,
    pub(crate) faults: Faults,
    pub(crate) captured: Option<Arc<Captured>>,
}

impl Bundle {
    /// Reads and checks every file. It blocks, so call it outside an actor.
    pub fn load(folder: &dyn Folder) -> Result<Self, BundleError> {
        let mut loader = Loader::new(folder);
        let Some(incident) = loader.read("incident.json", files::incident::read)? else {
            let cause = "the file is missing; every bundle needs one, with the alert's \"title\" and \"at\"";
            return Err(Flaw::of_file(cause).in_file(folder.describe("incident.json")));
        };
        let objects = loader.read("kubernetes.json", files::kubernetes::read)?;
        let mut telemetry = read_telemetry(&mut loader, "")?;
        files::log_files::add_to(
            &mut telemetry,
            &mut loader,
            objects.as_deref().unwrap_or_default(),
            incident.alert.at,
        )?;
        let mut bundle = Self {
            alert: incident.alert,
            id: incident.id,
            kind: incident.kind,
            failure: incident.failure,
            catalog: loader.read("catalog.json", files::catalog::read)?,
            faults: loader.read("faults.json", files::faults::read)?.unwrap_or_default(),
            captured: files::capture::load(&mut loader)?,
            paging: loader.read("paging.json", files::paging::read)?,
            code: loader.read("code.json", files::code::read)?,
            database: loader.read("database.json", files::database::read)?,
            topology: loader.read("topology.csv", files::topology::read)?,
            profiles: loader.read("profiles.jsonl", files::profiles::read)?,
            changes: loader.read("changes.jsonl", files::changes::read)?,
            edits: Vec::new(),
            objects,
            telemetry: Arc::new(telemetry),
            after: Some(read_telemetry(&mut loader, "after/")?).filter(Telemetry::has_files),
            fingerprint: loader.fingerprint(),
        };
        // A capture's replay must ask about the very name that its live run did.
        if bundle.captured.is_none() {
            bundle.alert.service = bundle.alert.service.as_ref().map(|typed| bundle.spelling_of(typed).clone());
            bundle.changes = bundle.changes.as_ref().map(|changes| bundle.respelt(changes));
            bundle.edits = bundle.config_map_edits();
        }
        Ok(bundle)
    }

    /// A person types the alert's service, so its letter case may differ from the one that the exports use.
    fn spelling_of<'a>(&'a self, typed: &'a ServiceName) -> &'a ServiceName {
        let known = self.telemetry.services().chain(self.topology.iter().flat_map(ByService::services));
        let mut matching = known.filter(|service| service.eq_ignore_ascii_case(typed));
        matching.next().filter(|first| matching.all(|other| other == *first)).unwrap_or(typed)
    }

    /// That of a data incident, under this id.
    pub fn signal(&self, id: ExternalId) -> Option<Signal> {
        self.failure.clone().map(|(asset, assertion)| Signal { id, asset, assertion })
    }

    /// How the Investigation looked that `sentinel capture` made this bundle of, if it did.
    pub fn outlook(&self) -> Option<Outlook> {
        self.captured.as_ref().map(|captured| captured.outlook)
    }

    /// The time of the newest metric sample; without one, of the newest span; without one, of the newest log line.
    pub fn newest_sample(&self) -> Option<Time> {
        self.telemetry.newest()
    }
}

fn read_telemetry(loader: &mut Loader<'_>, prefix: &str) -> Result<Telemetry, BundleError> {
    Ok(Telemetry {
        metrics: loader.read(&format!("{prefix}metrics.csv"), files::metrics::read)?,
        logs: loader.read(&format!("{prefix}logs.jsonl"), files::logs::read)?,
        spans: files::traces::add_to(loader.read(&format!("{prefix}spans.csv"), files::spans::read)?, loader, prefix)?,
    })
}

/// Leaves out the raw material, which must not reach a log.
impl fmt::Debug for Bundle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { alert, id, kind, .. } = self;
        f.debug_struct("Bundle").field("alert", alert).field("id", id).field("kind", kind).finish_non_exhaustive()
    }
}
