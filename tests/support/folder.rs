//! A copy of a built-in scenario, to be edited.

use std::{
    fs,
    path::{Path, PathBuf},
};

use tempfile::TempDir;

pub struct Copy(TempDir);

impl Copy {
    pub fn of(scenario: &str) -> Self {
        let (source, copy) =
            (Path::new(env!("CARGO_MANIFEST_DIR")).join("scenarios").join(scenario), Self(TempDir::new().unwrap()));
        for file in files_in(&source) {
            let target = copy.0.path().join(file.strip_prefix(&source).unwrap());
            fs::create_dir_all(target.parent().unwrap()).unwrap();
            fs::copy(file, target).unwrap();
        }
        copy
    }

    pub fn path(&self) -> &str {
        self.0.path().to_str().unwrap()
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn edit(&self, name: &str, edit: impl FnOnce(String) -> String) {
        fs::write(self.file(name), edit(fs::read_to_string(self.file(name)).unwrap())).unwrap();
    }

    pub fn edit_all(&self, edit: impl Fn(String) -> String) {
        for file in files_in(self.0.path()) {
            self.edit(file.to_str().unwrap(), &edit);
        }
    }
}

pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

/// A configuration file that lasts as long as this does.
pub struct ConfigFile(tempfile::NamedTempFile);

impl ConfigFile {
    pub fn of(text: &str) -> Self {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, text).unwrap();
        Self(file)
    }

    pub fn path(&self) -> &str {
        self.0.path().to_str().unwrap()
    }
}
