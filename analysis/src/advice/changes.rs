//! Advice on changes that are no part of a release.

use sentinel_domain::conclusion::CauseKind::{self, *};

use super::Texts;

pub fn texts(kind: CauseKind) -> Option<Texts> {
    Some(match kind {
        BadConfigChange => [
            "Restore the earlier configuration of {}, and restart its pods if they read it only as they start.",
            "Validate the configuration of {} before it applies, and version it with the pod template, so that it \
             rolls out by degrees and can be rolled back.",
            "One pod of {} started on the same release with the earlier configuration: it does not show the fault.",
        ],
        BadFlagChange => [
            "Set the flag of {} back to what it was.",
            "Fix and test the path behind the flag in {}, then turn it on for a small share of requests first.",
            "Requests to {} by the flag's variant: only those on the changed variant show the fault.",
        ],
        _ => return None,
    })
}
