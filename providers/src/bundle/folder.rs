//! Where a bundle's files come from.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Read},
    path::{Path, PathBuf},
};

/// A bundle's files. `file` is always relative, with `/` between its parts, such as `after/metrics.csv`.
pub trait Folder {
    /// The file's path, for messages.
    fn describe(&self, file: &str) -> String;

    /// `None` if there is no such file.
    fn open(&self, file: &str) -> io::Result<Option<Box<dyn Read + '_>>>;

    /// The names of the files in `folder`, which is empty or ends in `/`. None if there is no such folder.
    fn list(&self, _folder: &str) -> io::Result<Vec<String>> {
        Ok(Vec::new())
    }
}

/// A folder on disk. Names match in any letter case, as they do where the folder may have been made.
#[derive(Debug, Clone)]
pub struct Directory(pub PathBuf);

impl Directory {
    fn find(&self, file: &str) -> io::Result<Option<PathBuf>> {
        let mut path = self.0.clone();
        for part in file.split('/') {
            let Some(found) = entry(&path, part)? else { return Ok(None) };
            path = found;
        }
        Ok(Some(path))
    }
}

fn entry(folder: &Path, name: &str) -> io::Result<Option<PathBuf>> {
    let entries = fs::read_dir(folder).map_err(|error| match error.kind() {
        ErrorKind::NotFound => io::Error::other("there is no such folder"),
        ErrorKind::NotADirectory => io::Error::other("what should hold it is a file, not a folder"),
        _ => error,
    })?;
    let mut found = None;
    for entry in entries {
        let entry = entry?;
        if entry.file_name().to_string_lossy() == name {
            return Ok(Some(entry.path()));
        }
        if entry.file_name().eq_ignore_ascii_case(name) {
            found = found.max(Some(entry.path()));
        }
    }
    Ok(found)
}

impl Folder for Directory {
    fn describe(&self, file: &str) -> String {
        self.find(file).ok().flatten().unwrap_or_else(|| self.0.join(file)).display().to_string()
    }

    fn open(&self, file: &str) -> io::Result<Option<Box<dyn Read + '_>>> {
        let Some(path) = self.find(file)? else { return Ok(None) };
        // Opening a pipe could wait for ever.
        if !fs::metadata(&path)?.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        Ok(Some(Box::new(File::open(path)?)))
    }

    fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        let path = if folder.is_empty() { Some(self.0.clone()) } else { self.find(folder.trim_end_matches('/'))? };
        let Some(path) = path.filter(|path| path.is_dir()) else { return Ok(Vec::new()) };
        let entries = fs::read_dir(path)?.collect::<io::Result<Vec<_>>>()?;
        let files = entries.iter().filter(|entry| !entry.path().is_dir());
        Ok(files.map(|file| file.file_name().to_string_lossy().into_owned()).collect())
    }
}
