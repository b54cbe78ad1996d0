//! Requests that go astray. The objects only suggest it, and failing calls confirm it.

use sentinel_domain::{
    conclusion::CauseKind,
    finding::{LogPattern, LogSign, Proof},
};

use crate::{correlation::hypothesis::Hypothesis, facts::Facts};

/// Raises the proof of a fault of routing that the logs bear out. Other faults are left as they are.
pub fn confirm<'a>(facts: &Facts<'a>, it: &mut Hypothesis<'a>) {
    if !matches!(it.kind, CauseKind::ServicePortMappingMismatch | CauseKind::ServiceEnvVarAddressMismatch) {
        return;
    }
    let near = it.services.iter().flat_map(|service| facts.graph.callers(service).chain([*service]));
    let mut logs = near.filter_map(|service| facts.profile(service)).flat_map(|it| it.all::<LogPattern>());
    if let Some(failed) = logs.find(|it| it.sign == Some(LogSign::CallFailed)) {
        it.proof = Proof::Shown;
        it.cite([failed.id]);
    }
}
