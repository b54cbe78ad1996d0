//! Names and versions in the diff of a manifest or a lock file. A diff shows only scraps of the file, so it is read
//! line by line.

use super::release::starts_with_digit;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Old,
    New,
}

#[derive(Clone, Copy)]
pub(super) enum Format {
    TomlLock,
    GoMod,
    Requirements,
    PackageJson,
    PackageLock,
    YarnLock,
    ComposerLock,
    GemfileLock,
    Gradle,
    /// It lists dependencies, in a way that is not read here.
    Other,
}

impl Format {
    pub fn of(path: &str) -> Option<Self> {
        let name = path.rsplit('/').next()?;
        Some(match name {
            "Cargo.lock" | "poetry.lock" | "uv.lock" | "pdm.lock" => Self::TomlLock,
            "go.mod" => Self::GoMod,
            "package.json" | "composer.json" => Self::PackageJson,
            "package-lock.json" | "npm-shrinkwrap.json" => Self::PackageLock,
            "yarn.lock" => Self::YarnLock,
            "composer.lock" => Self::ComposerLock,
            "Gemfile.lock" => Self::GemfileLock,
            "build.gradle" | "build.gradle.kts" | "gradle.lockfile" => Self::Gradle,
            "pom.xml" | "pnpm-lock.yaml" | "libs.versions.toml" | "packages.lock.json" | "build.sbt" => Self::Other,
            _ if name.ends_with(".txt") && (name.contains("requirements") || path.contains("requirements/")) => {
                Self::Requirements
            }
            _ if name.ends_with(".lock") || name.ends_with(".csproj") => Self::Other,
            _ => return None,
        })
    }

    /// The dependencies that one side of the patch shows, changed or not.
    pub fn read(self, patch: &str, side: Side) -> Vec<(String, String)> {
        let (mut found, mut heading) = (Vec::new(), None);
        for line in patch.lines() {
            let text = match (line.split_at_checked(1), side) {
                (Some((" ", text)), _) | (Some(("-", text)), Side::Old) | (Some(("+", text)), Side::New) => text,
                (Some(("@", _)), _) => {
                    heading = None;
                    continue;
                }
                _ => continue,
            };
            found.extend(self.line(text, &mut heading).map(|(name, version)| (name.to_owned(), version.to_owned())));
        }
        found
    }

    /// `heading` is the name whose version may follow on a later line.
    fn line<'a>(self, text: &'a str, heading: &mut Option<&'a str>) -> Option<(&'a str, &'a str)> {
        let line = text.trim();
        match self {
            Self::TomlLock | Self::ComposerLock => match pair(line, ['=', ':'])? {
                ("name", name) => *heading = Some(name),
                ("version", version) => return Some((heading.take()?, version)),
                _ => {}
            },
            Self::PackageLock => match pair(line, [':'])? {
                (path, "{") => *heading = path.rsplit("node_modules/").next().filter(|name| !name.is_empty()),
                ("version", version) => return Some((heading.take()?, version)),
                _ => {}
            },
            Self::YarnLock if !text.starts_with(' ') => {
                let range = bare(line.split(',').next()?);
                *heading = range.match_indices('@').find(|(at, _)| *at > 0).and_then(|(at, _)| range.get(..at));
            }
            Self::YarnLock => {
                let (_, version) = pair(line, [':', ' ']).filter(|(key, _)| *key == "version")?;
                return Some((heading.take()?, version));
            }
            Self::GoMod => {
                let mut words = line.strip_prefix("require ").unwrap_or(line).split_whitespace();
                let (name, version) = words.next().zip(words.next())?;
                return (name.contains('.') && version.starts_with('v')).then_some((name, version));
            }
            Self::Requirements => {
                let line = line.split(['#', ';', '\\']).next()?;
                let end = line.find(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c)).unwrap_or(line.len());
                let (name, rest) = line.split_at(end);
                let version = rest.rsplit(']').next()?.trim().trim_start_matches("==").trim();
                return name.starts_with(|c: char| c.is_ascii_alphanumeric()).then_some((name, version));
            }
            Self::PackageJson => {
                let (name, range) = pair(line, [':'])?;
                let is_range = starts_with_digit(range.trim_start_matches(['^', '~', '>', '<', '=', 'v', ' ']));
                return (is_range && range.contains(['.', '^', '~']) && name != "version").then_some((name, range));
            }
            // A gem's own needs are indented further.
            Self::GemfileLock => {
                let (name, version) = text.strip_prefix("    ")?.trim_end().strip_suffix(')')?.split_once(" (")?;
                return (!name.starts_with(' ')).then_some((name, version));
            }
            Self::Gradle => {
                let coordinates =
                    line.split(['"', '\'', '=']).find(|it| it.matches(':').count() == 2 && !it.contains(' '))?;
                return coordinates.rsplit_once(':').filter(|(_, version)| starts_with_digit(version));
            }
            Self::Other => {}
        }
        None
    }
}

fn pair<const N: usize>(line: &str, separators: [char; N]) -> Option<(&str, &str)> {
    line.split_once(separators).map(|(key, value)| (bare(key), bare(value)))
}

fn bare(text: &str) -> &str {
    text.trim_matches([' ', '\t', '"', ','])
}
