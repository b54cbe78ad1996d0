//! Scenarios: those compiled into the binary, and folders on disk.

use std::{
    collections::BTreeSet,
    io::{self, Cursor, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

use rust_embed::Embed;
use sentinel_providers::bundle::{Bundle, Directory, Folder};

use crate::fault::Fault;

#[derive(Embed)]
#[folder = "scenarios/"]
struct Embedded;

/// What each built-in scenario shows, for someone who is choosing one.
const LESSONS: [(&str, &str); 11] = [
    ("golden_path", "The whole loop: a bad release is found, you approve its rollback, and the recovery is verified."),
    ("innocent_deploy", "There was a recent deploy, and it is not to blame."),
    ("shared_upstream", "Several services suffer, and one is the cause of it all."),
    ("conflicting_reports", "Two suspects are equally good, and SENTINEL says so."),
    ("slow_burn", "The fault began hours and several releases before the alert."),
    ("late_telemetry", "Telemetry lags, so SENTINEL collects again and revises its answer."),
    ("tool_degraded", "Most sources cannot be read, which lowers its confidence."),
    ("watch", "An anomaly with no Incident gets advice, and no rollback."),
    ("data_freshness", "A table is stale. The lineage leads to the load that stopped, and to its last Post-Mortem."),
    ("data_schema", "A renamed column breaks a model, and the fix comes as a draft pull request."),
    ("data_pii", "A table with personal data fails a check, and the guardrail withholds its Post-Mortem."),
];

#[derive(Clone)]
pub enum Scenario {
    BuiltIn(String),
    Folder(PathBuf),
}

impl Scenario {
    pub fn built_in() -> Vec<Self> {
        let names: BTreeSet<_> = Embedded::iter().filter_map(|file| Some(file.split_once('/')?.0.to_owned())).collect();
        names.into_iter().map(Self::BuiltIn).collect()
    }

    /// A folder of that name goes before a built-in scenario, so that an edited copy is never passed over.
    pub fn find(name_or_folder: &Path) -> Result<Self, Fault> {
        if name_or_folder.is_dir() {
            return Ok(Self::Folder(name_or_folder.to_owned()));
        }
        let wanted = name_or_folder.to_string_lossy().replace('-', "_");
        Self::built_in().into_iter().find(|scenario| scenario.name() == wanted).ok_or_else(|| {
            let names: Vec<_> = Self::built_in().iter().map(Self::name).collect();
            Fault::unusable(format!(
                "{name_or_folder:?} is neither a folder nor a built-in scenario ({})",
                names.join(", ")
            ))
        })
    }

    pub fn name(&self) -> String {
        match self {
            Self::BuiltIn(name) => name.clone(),
            Self::Folder(path) => {
                let path = path.canonicalize().unwrap_or_else(|_| path.clone());
                sentinel_domain::Name::new(path.file_name().unwrap_or(path.as_os_str()).to_string_lossy()).to_string()
            }
        }
    }

    pub fn lesson(&self) -> &'static str {
        let built_in = LESSONS.iter().find(|(own, _)| matches!(self, Self::BuiltIn(name) if name == own));
        built_in.map_or("From the folder that you named.", |(_, lesson)| lesson)
    }

    pub fn load(&self) -> Result<Arc<Bundle>, Fault> {
        Ok(Arc::new(Bundle::load(self.folder().as_ref())?))
    }

    pub fn folder(&self) -> Box<dyn Folder> {
        match self {
            Self::BuiltIn(name) => Box::new(BuiltIn(name.clone())),
            Self::Folder(path) => Box::new(Directory(path.clone())),
        }
    }
}

struct BuiltIn(String);

impl Folder for BuiltIn {
    fn describe(&self, file: &str) -> String {
        format!("{}/{file}", self.0)
    }

    fn open(&self, file: &str) -> io::Result<Option<Box<dyn Read + '_>>> {
        Ok(Embedded::get(&self.describe(file)).map(|file| Box::new(Cursor::new(file.data)) as _))
    }
}
