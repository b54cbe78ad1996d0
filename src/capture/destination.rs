//! A folder that appears whole or not at all, and that only its owner can read.

use std::{
    fs::{self, File, Permissions},
    io::{self, ErrorKind, Write},
    os::unix::fs::{OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
};

use sentinel_providers::capture::Files;
use tempfile::TempDir;

use crate::fault::Fault;

/// Files go into a folder beside it, which takes its name at the end, and is removed if it never does.
pub struct Destination {
    folder: PathBuf,
    draft: TempDir,
}

impl Destination {
    /// Fails at once where the folder could not be made, before any source is asked.
    pub fn claim(folder: &Path) -> Result<Self, Fault> {
        let unusable =
            |cause: &dyn std::fmt::Display| Fault::unusable(format!("cannot capture into {folder:?}: {cause}"));
        let folder = match fs::read_dir(folder).map(|mut entries| entries.next().is_none()) {
            Ok(true) => folder.canonicalize().map_err(|error| unusable(&error))?,
            Ok(false) => return Err(unusable(&"it is not empty; name a new folder")),
            Err(error) if error.kind() == ErrorKind::NotFound && !folder.is_symlink() => {
                std::path::absolute(folder).map_err(|error| unusable(&error))?.components().collect()
            }
            Err(error) => return Err(unusable(&error)),
        };
        // The shell that started us would be left in a folder that no longer has a name.
        if std::env::current_dir().is_ok_and(|current| current == folder) {
            return Err(unusable(&"it is the current folder; name a new one"));
        }
        let parent = folder.parent().filter(|parent| parent.is_dir());
        let parent = parent.ok_or_else(|| unusable(&"the folder that should hold it does not exist"))?;
        let draft =
            tempfile::Builder::new().prefix(".capture-").permissions(Permissions::from_mode(0o700)).tempdir_in(parent);
        Ok(Self { draft: draft.map_err(|error| unusable(&error.kind()))?, folder })
    }

    pub fn fill(mut self, files: &Files) -> Result<(), Fault> {
        let write = || -> io::Result<()> {
            for (name, text) in &files.0 {
                let path = self.draft.path().join(name);
                let mut file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
                file.write_all(text.as_bytes())?;
                file.sync_all()?;
            }
            // This replaces an empty folder, and fails on one that has been filled meanwhile.
            fs::rename(self.draft.path(), &self.folder)
        };
        write().map_err(|error| Fault::failed(format!("cannot write {:?}: {error}", self.folder)))?;
        self.draft.disable_cleanup(true);
        Ok(())
    }
}
