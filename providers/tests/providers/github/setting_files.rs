//! Commits to the files of configuration and flags.

use sentinel_domain::observation::{ChangeKind, Uptake};
use sentinel_providers::{github::SettingFiles, source::ChangeSource};

use super::*;

#[tokio::test]
async fn a_commit_to_a_listed_path_within_the_window_is_a_change() {
    let rig = Rig::new();
    assert!(SettingFiles::of(Arc::new(rig.github())).is_none());
    let web =
        Entry { flag_paths: vec!["/site/page.rs".into()], config_paths: vec!["unused".into()], ..Entry::named("web") };
    let lost = Entry { config_paths: vec!["config".into()], ..Entry::named("lost") };
    let files = SettingFiles::of(Arc::new(rig.with(vec![web, lost]))).unwrap();

    let changes = files.changes(&rig.last(3 * 24 * 60, None)).await.unwrap();
    let [change] = &changes.items[..] else { panic!("{changes:?}") };
    let setting = change.setting.as_ref().unwrap();
    assert_eq!(
        (change.kind, setting.name.as_str(), setting.uptake),
        (ChangeKind::Flag, "site/page.rs", Uptake::Committed)
    );
    assert_eq!(change.time, rig.ago(44 * 60));
    assert_eq!(Vec::from_iter(changes.gaps.iter().map(|gap| gap.service.as_deref())), [Some("lost")]);

    let lately = files.changes(&rig.last(60, Some("web"))).await.unwrap();
    assert!(lately.items.is_empty() && lately.gaps.is_empty());
}
