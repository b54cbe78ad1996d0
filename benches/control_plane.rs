//! A Kubernetes control plane for as long as one benchmark needs it, so that it takes no CPU from the others.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
};

use tempfile::TempDir;

pub struct ControlPlane {
    pub folder: PathBuf,
    own: Option<TempDir>,
}

impl ControlPlane {
    /// The one that `SENTINEL_TEST_CLUSTER` names, or else a new one.
    pub fn find() -> Self {
        if let Some(folder) = env::var_os("SENTINEL_TEST_CLUSTER") {
            return Self { folder: folder.into(), own: None };
        }
        let own = TempDir::new().unwrap();
        assert!(kube_up(own.path(), "up"), "no control plane could be started; try PATH=$(lab/install)");
        Self { folder: own.path().into(), own: Some(own) }
    }
}

impl Drop for ControlPlane {
    fn drop(&mut self) {
        if let Some(own) = &self.own {
            kube_up(own.path(), "down");
        }
    }
}

fn kube_up(folder: &Path, action: &str) -> bool {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/kube/kube-up");
    let output = Command::new(script).arg(folder).arg(action).output().unwrap();
    eprint!("{}", String::from_utf8_lossy(&output.stderr));
    output.status.success()
}
