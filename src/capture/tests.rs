//! Captures of replays, which stand in for live sources.

use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf};

use sentinel_providers::{
    gate::Ungated,
    replay::{self, MemoryJournal},
};

use super::*;
use crate::{oracle::Oracle, scenario::Scenario};

async fn capture(scenario: &Scenario) -> Capture {
    let bundle = scenario.load().unwrap();
    let sources = replay::sources(bundle.clone(), Arc::new(MemoryJournal::default()), &|_| Arc::new(Ungated));
    Capture::take(sources, Adapters::default(), bundle.alert.clone(), &Rehearsal::once(&bundle)).await.unwrap()
}

async fn investigate(bundle: Arc<Bundle>) -> (StatusView, Rehearsal) {
    let policy = Rehearsal::once(&bundle);
    let mut rehearsal = Rehearsal::start("test", bundle, policy, false).await.unwrap();
    (rehearsal.settle().await.unwrap(), rehearsal)
}

#[test]
fn every_scenario_survives_its_capture() {
    actix::System::new().block_on(async {
        // Only services are captured.
        for scenario in Scenario::built_in().into_iter().filter(|it| it.load().unwrap().signal("".into()).is_none()) {
            let (name, Capture { mut files, live, replayed }) = (scenario.name(), capture(&scenario).await);
            assert_eq!((&replayed.diagnosis, &replayed.suspects), (&live.diagnosis, &live.suspects), "{name}");
            assert_eq!(Verdict(&live).differences(&Verdict(&replayed)), [""; 0], "{name}");
            for (file, text) in &files.0 {
                assert!(!text.contains("hunter2") && !text.contains("@example.com"), "{name}: {file}");
            }

            let (status, rehearsal) = investigate(Arc::new(Bundle::load(&files).unwrap())).await;
            let checks = Oracle::read(&files)
                .unwrap()
                .check(&crate::oracle::Run { status: status.clone(), history: rehearsal.history().await.unwrap() });
            let failed: Vec<_> = checks.iter().filter(|check| !check.passed).map(|check| &check.expected).collect();
            assert!(failed.is_empty(), "{name}: {failed:?}");

            // The usual files alone cannot say that a source failed or lagged.
            if scenario.folder().open("faults.json").unwrap().is_none() {
                files.0.retain(|file, _| !["capture.json", "answers.jsonl"].contains(file));
                let (plain, _) = investigate(Arc::new(Bundle::load(&files).unwrap())).await;
                let (direct, _) = investigate(scenario.load().unwrap()).await;
                assert_eq!(Verdict(&direct).differences(&Verdict(&plain)), [""; 0], "{name}");
            }
        }
    });
}

#[test]
fn a_replay_that_comes_to_something_else_is_told_apart() {
    actix::System::new().block_on(async {
        let scenarios = Scenario::built_in();
        let (one, _) = investigate(scenarios[0].load().unwrap()).await;
        let (other, _) = investigate(scenarios[1].load().unwrap()).await;
        assert!(Verdict(&one).differences(&Verdict(&other)).contains(&"suspects"));
    });
}

#[test]
#[ignore = "needs the labelled corpus, in the folder that SENTINEL_SHARED names"]
fn real_incidents_survive_their_capture() {
    const EVERY: usize = 8;
    let shared = PathBuf::from(std::env::var_os("SENTINEL_SHARED").expect("SENTINEL_SHARED must be set"));
    let (mut folders, mut bundles) = (vec![shared.join("corpus")], Vec::new());
    while let Some(folder) = folders.pop() {
        match ["incident.json", "incident.json.gz"].iter().any(|file| folder.join(file).exists()) {
            true => bundles.push(folder),
            false => {
                folders.extend(fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()).filter(|it| it.is_dir()))
            }
        }
    }
    bundles.sort();
    assert!(bundles.len() > EVERY);
    let mut differing = Vec::new();
    for folder in bundles.into_iter().step_by(EVERY) {
        let Capture { live, replayed, .. } = actix::System::new().block_on(capture(&Scenario::Folder(folder.clone())));
        let parts = Verdict(&live).differences(&Verdict(&replayed));
        if !parts.is_empty() {
            differing.push((folder, parts, [live, replayed].map(|it| it.diagnosis.map(|it| it.summary))));
        }
    }
    assert!(differing.is_empty(), "{differing:#?}");
}

#[test]
fn a_folder_appears_whole_and_private_or_not_at_all() {
    let parent = tempfile::tempdir().unwrap();
    let (folder, files) = (parent.path().join("new/"), Files([("a.txt", "a".to_owned())].into()));
    let entries = || fs::read_dir(&parent).unwrap().count();
    drop(Destination::claim(&folder).unwrap());
    let unwritable = Files([("a.txt", String::new()), ("no/such.txt", String::new())].into());
    assert!(Destination::claim(&folder).unwrap().fill(&unwritable).is_err());
    assert_eq!(entries(), 0);

    fs::create_dir(&folder).unwrap();
    let (first, second) = (Destination::claim(&folder).unwrap(), Destination::claim(&folder).unwrap());
    first.fill(&files).unwrap();
    assert!(second.fill(&Files([("b.txt", String::new())].into())).is_err());
    let mode = |path: PathBuf| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!((entries(), mode(folder.clone()), mode(folder.join("a.txt"))), (1, 0o700, 0o600));
    assert!(!folder.join("b.txt").exists());
}
