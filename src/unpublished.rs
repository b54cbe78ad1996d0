//! A model's recommendation, kept in a file from the first write of `sentinel triage` until the last has landed.

use std::{
    env, fs,
    io::{self, Write},
    path::PathBuf,
};

use sentinel_actors::issue_triage::Case;
use sentinel_domain::issue_triage::{MaskedJson, Recommendation};

use crate::terminal;

pub struct Unpublished {
    folder: PathBuf,
    name: String,
}

impl Unpublished {
    /// `None` for a user who has no home.
    pub fn of(case: &Case) -> Option<Self> {
        let named = env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|it| it.is_absolute());
        let state = named.or_else(|| Some(env::home_dir()?.join(".local/state")))?;
        Some(Self { folder: state.join("sentinel/issue-triage"), name: format!("{}.json", case.key().short(32)) })
    }

    /// For an error that it may be the cause of.
    pub fn way_out(&self) -> String {
        let file = self.folder.join(&self.name);
        format!(
            "An earlier run began to publish {}. Mend that file, or delete it to ask the model anew.",
            file.display()
        )
    }

    pub fn read(&self) -> Option<String> {
        fs::read_to_string(self.folder.join(&self.name)).ok()
    }

    /// Only its owner can read the file, since it may hold a private finding.
    pub fn keep(&self, recommendation: &Recommendation) {
        let write = || -> io::Result<()> {
            fs::create_dir_all(&self.folder)?;
            let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
            file.write_all(MaskedJson::of(recommendation).message().as_bytes())?;
            file.as_file().sync_all()?;
            Ok(file.persist(self.folder.join(&self.name)).map(drop)?)
        };
        if let Err(error) = write() {
            let folder = self.folder.display();
            terminal::note(format_args!(
                "warning: {folder}: {error}; after a failure, another run may file duplicates"
            ));
        }
    }

    pub fn forget(&self) {
        // One that is left behind only spares a later run the model.
        let _ = fs::remove_file(self.folder.join(&self.name));
    }
}
