//! Finds each file, compressed or not, and hands its lines to the file's reader.

use std::collections::BTreeSet;

use sentinel_domain::Digest;

use super::{
    BundleError, Folder,
    error::Flaw,
    read::{Checksum, Lines, Shape},
};

pub(super) struct Loader<'a> {
    folder: &'a dyn Folder,
    seen: Vec<(String, Checksum)>,
}

impl<'a> Loader<'a> {
    pub fn new(folder: &'a dyn Folder) -> Self {
        Self { folder, seen: Vec::new() }
    }

    /// Reads `file` or `file.gz`. Both may be there only if they hold the same text.
    pub fn read<T>(
        &mut self,
        file: &str,
        reader: impl Fn(&mut Lines<'_>) -> Result<T, Flaw>,
    ) -> Result<Option<T>, BundleError> {
        let shape = if file.ends_with(".json") { Shape::Document } else { Shape::Records };
        self.read_as(file, shape, reader)
    }

    /// As [`Self::read`], for a file whose name does not tell its limits.
    pub fn read_as<T>(
        &mut self,
        file: &str,
        shape: Shape,
        reader: impl Fn(&mut Lines<'_>) -> Result<T, Flaw>,
    ) -> Result<Option<T>, BundleError> {
        let compressed = format!("{file}.gz");
        let found = match self.read_one(file, shape, &reader)? {
            None => self.read_one(&compressed, shape, &reader)?,
            Some((value, checksum)) => {
                let twin = self.read_one(&compressed, shape, |lines| lines.skip_rest())?;
                if twin.is_some_and(|((), other)| other != checksum) {
                    let cause = format!("{compressed} is there too, with other contents; remove one of them");
                    return Err(Flaw::of_file(cause).in_file(self.folder.describe(file)));
                }
                Some((value, checksum))
            }
        };
        let Some((value, checksum)) = found else { return Ok(None) };
        self.seen.push((file.to_owned(), checksum));
        Ok(Some(value))
    }

    fn read_one<T>(
        &self,
        file: &str,
        shape: Shape,
        reader: impl Fn(&mut Lines<'_>) -> Result<T, Flaw>,
    ) -> Result<Option<(T, Checksum)>, BundleError> {
        let read = || {
            let unreadable = |error| Flaw::of_file(format!("cannot be read: {error}"));
            let Some(bytes) = self.folder.open(file).map_err(unreadable)? else { return Ok(None) };
            let mut lines = Lines::new(bytes, shape)?;
            Ok(Some((reader(&mut lines)?, lines.checksum())))
        };
        read().map_err(|flaw: Flaw| flaw.in_file(self.folder.describe(file)))
    }

    /// The paths by which to read the wanted files in `folder`, which is empty or ends in `/`. They lack any `.gz`,
    /// which [`Self::read`] looks for itself.
    pub fn list(&self, folder: &str, is_wanted: fn(&str) -> bool) -> Result<BTreeSet<String>, BundleError> {
        let names =
            self.folder.list(folder).map_err(|error| self.refuse(folder, format!("cannot be listed: {error}")))?;
        let paths = names.iter().filter(|name| is_wanted(name)).map(|name| {
            let plain = name.rsplit_once('.').filter(|(_, end)| end.eq_ignore_ascii_case("gz"));
            format!("{folder}{}", plain.map_or(name.as_str(), |(plain, _)| plain))
        });
        Ok(paths.collect())
    }

    pub fn refuse(&self, file: &str, cause: String) -> BundleError {
        Flaw::of_file(cause).in_file(self.folder.describe(file))
    }

    /// Differs between bundles whose text differs. It guards against accident, not against forgery.
    pub fn fingerprint(&self) -> Digest {
        Digest::of(&self.seen)
    }
}
