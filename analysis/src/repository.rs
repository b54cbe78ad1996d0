//! Background Findings about a release: its authors, dependencies, notes and builds.

use std::{cmp::Reverse, collections::BTreeSet, sync::LazyLock};

use regex::Regex;
use sentinel_domain::{
    Name, Redacted, ServiceName,
    evidence::{GapReason, Shortfall},
    finding::*,
    observation::{BuildResult, BuildRun, Commit, DependencyChange, Reading, ReleaseNotes},
    tool::{inputs::*, outputs::*},
};

use crate::pattern;

/// Of co-authors, dependencies, entries of either kind, and failed runs.
const MOST: usize = 6;
const MOST_DETAILS: usize = 3;
const MOST_LINE_CHARS: usize = 160;
/// Only the start of a release's notes is read.
const MOST_NOTE_LINES: usize = 2000;
/// Each costs a request.
const MOST_PATHS: usize = 4;

fn line(text: &str) -> Redacted {
    Redacted::at_most(MOST_LINE_CHARS, text.trim_start().lines().next().unwrap_or_default())
}

fn empty(detail: String) -> Vec<Shortfall> {
    vec![Shortfall::new(GapReason::Empty, detail)]
}

/// Addresses are left out.
pub fn author(commit: &Commit, service: &ServiceName) -> AuthorLookup {
    let person = |text: &str| line(text.split('<').next().unwrap_or_default());
    let author = person(&commit.author);
    if author.is_empty() {
        return AuthorLookup { author: None, shortfalls: empty(format!("commit {:.10} names no author", commit.sha)) };
    }
    let trailers = commit.message.lines().filter_map(|line| line.split_once(':'));
    let named = trailers.filter(|(key, _)| key.trim().eq_ignore_ascii_case("co-authored-by")).map(|(_, it)| person(it));
    let co_authors: BTreeSet<_> = named.filter(|it| !it.is_empty() && *it != author).collect();
    let author = CommitAuthor {
        service: service.clone(),
        repository: commit.repository.clone(),
        sha: commit.sha.clone(),
        author,
        co_authors: co_authors.into_iter().take(MOST).collect(),
        time: commit.time,
    };
    AuthorLookup { author: Some(author), shortfalls: Vec::new() }
}

/// The changed file that a frame names: one path must end with the whole of the other, and only one file may fit best.
pub fn changed_file<'a>(frame: &StackFrame, files: impl IntoIterator<Item = &'a Name>) -> Option<&'a Name> {
    let ends_with =
        |long: &str, short: &str| long.strip_suffix(short).is_some_and(|it| it.is_empty() || it.ends_with('/'));
    let files: BTreeSet<_> = files.into_iter().collect();
    let within = files.iter().filter(|file| ends_with(&frame.path, file)).max_by_key(|file| file.len());
    let mut longer = files.iter().filter(|file| ends_with(file, &frame.path));
    within.or_else(|| longer.next().filter(|_| longer.next().is_none())).copied()
}

/// Where a frame's file may lie in its repository, likeliest first. A build puts folders of its own in front.
pub fn paths_of(frame: &StackFrame) -> Vec<Name> {
    let parts: Vec<_> = frame.path.split('/').filter(|part| !matches!(*part, "" | "." | "..")).collect();
    let tails = (0..parts.len()).map(|skipped| Name::new(parts[skipped..].join("/")));
    // The first folder of an absolute path is the image's.
    tails.skip(usize::from(frame.path.starts_with('/') && parts.len() > 1)).take(MOST_PATHS).collect()
}

pub fn blamed(found: Option<(Name, Commit)>, input: &BlameFileLine) -> BlameLookup {
    let BlameFileLine { service, version, frame } = input;
    let Some((path, commit)) = found else {
        return BlameLookup { line: None, shortfalls: empty(format!("{version} has no line {frame}")) };
    };
    let blamed = LineBlamed {
        service: service.clone(),
        version: version.clone(),
        frame: StackFrame { path, line: frame.line },
        author: line(&commit.author),
        subject: line(&commit.message),
        sha: commit.sha,
        time: commit.time,
    };
    BlameLookup { line: Some(blamed), shortfalls: Vec::new() }
}

/// A manifest and its lock file list the same change, which counts once.
pub fn dependencies(reading: &Reading<DependencyChange>, input: &CheckDependencyChanges) -> DependencyChangeScan {
    let CheckDependencyChanges { service, version, .. } = input;
    let mut changes: Vec<_> = reading.iter().collect();
    changes.sort_by_key(|it| (&it.name, &it.from, &it.to, Reverse(it.vulnerabilities), &it.manifest));
    changes.dedup_by_key(|it| (&it.name, &it.from, &it.to));
    changes.sort_by_key(|it| {
        let is_major = it.from.as_deref().zip(it.to.as_deref()).is_some_and(|(from, to)| major(from) != major(to));
        Reverse((it.vulnerabilities, is_major, it.to.is_some()))
    });
    let describe = |it: &&DependencyChange| ChangedDependency {
        name: line(&it.name),
        manifest: line(&it.manifest),
        from: it.from.as_deref().map(line),
        to: it.to.as_deref().map(line),
        advisories: it.vulnerabilities as u64,
    };
    let changed = DependenciesChanged {
        service: service.clone(),
        version: version.clone(),
        total: changes.len() as u64,
        changes: changes.iter().take(MOST).map(describe).collect(),
    };
    DependencyChangeScan { changed: Some(changed), shortfalls: Vec::new() }
}

/// The first number that is not zero, and its place: what a breaking release raises.
fn major(version: &str) -> Option<(usize, &str)> {
    let numbers = version.split(|c: char| !c.is_ascii_digit()).filter(|number| !number.is_empty());
    numbers.enumerate().find(|(_, number)| *number != "0")
}

pub fn changelog(notes: Option<&ReleaseNotes>, input: &ReadChangelog) -> ChangelogLookup {
    static WARNING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i)\b(?:breaking|incompatib|irreversib|migrat|roll(?:ed|ing)? ?back)|^\w+(?:\(.*\))?!:")
    });
    static MARKUP: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:[-*+>]|\d+\.)\s+|\*\*|`|\[([^\]]*)\]\([^)]*\)"));

    let (mut warnings, mut entries) = (Vec::new(), Vec::new());
    let (mut is_under_warning, mut is_code) = (false, false);
    for text in notes.iter().flat_map(|notes| notes.text.lines()).take(MOST_NOTE_LINES) {
        let text = text.trim_start_matches('\u{feff}').trim();
        if text.starts_with("```") {
            is_code = !is_code;
        } else if text.starts_with('#') && !is_code {
            is_under_warning = WARNING.is_match(text);
        } else if !is_code && !text.starts_with("<!--") && text.contains(char::is_alphanumeric) {
            let text = MARKUP.replace_all(text, "$1");
            let list = if is_under_warning || WARNING.is_match(&text) { &mut warnings } else { &mut entries };
            if list.len() < MOST {
                list.push(line(text.trim_end_matches('.')));
            }
        }
    }
    let ReadChangelog { service, version } = input.clone();
    match notes.filter(|_| !warnings.is_empty() || !entries.is_empty()) {
        Some(notes) => {
            let changelog = Changelog { service, version, origin: line(&notes.origin), warnings, entries };
            ChangelogLookup { changelog: Some(changelog), shortfalls: Vec::new() }
        }
        None => ChangelogLookup { changelog: None, shortfalls: empty(format!("{version} has no release notes")) },
    }
}

pub fn pipelines(reading: &Reading<BuildRun>, input: ReadCiPipelineStatus) -> PipelineScan {
    let ReadCiPipelineStatus { service, version } = input;
    match runs(reading) {
        Some(runs) => PipelineScan { status: Some(PipelineStatus { service, version, runs }), shortfalls: Vec::new() },
        None => PipelineScan { status: None, shortfalls: empty(format!("no pipeline ran on {version}")) },
    }
}

pub fn tests(reading: &Reading<BuildRun>, input: FetchTestResults) -> TestScan {
    let FetchTestResults { service, version } = input;
    match runs(reading) {
        Some(runs) => TestScan { results: Some(TestResults { service, version, runs }), shortfalls: Vec::new() },
        None => TestScan { results: None, shortfalls: empty(format!("no test or check reported on {version}")) },
    }
}

fn runs(reading: &Reading<BuildRun>) -> Option<Runs> {
    let with = |result| reading.iter().filter(move |run| run.result == result);
    let mut failed: Vec<_> = with(BuildResult::Failed).collect();
    failed.sort_by_key(|run| (&run.name, &run.failures));
    let describe = |run: &&BuildRun| FailedRun {
        name: line(&run.name),
        details: run.failures.iter().map(|it| line(it)).filter(|it| !it.is_empty()).take(MOST_DETAILS).collect(),
    };
    (!reading.items.is_empty()).then(|| Runs {
        passed: with(BuildResult::Passed).count() as u64,
        failed: failed.len() as u64,
        running: with(BuildResult::Running).count() as u64,
        without_verdict: with(BuildResult::NoVerdict).count() as u64,
        failures: failed.iter().take(MOST).map(describe).collect(),
    })
}
