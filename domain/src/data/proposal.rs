//! A change to the catalog that is held until an owner approves it. A catalog applies such a change at once, and has
//! no proposals of its own.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Asset, Owner};
use crate::{
    Name, Redacted, RequestId, Time, UserId,
    approval::{ApprovalCommand, Closure, Principal, Refusal},
    name::Urn,
};

/// None of them takes anything away.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum CatalogChange {
    AddOwner {
        owner: Owner,
    },
    AddTerm {
        column: Name,
        term: Urn,
    },
    /// With its whole text.
    PublishRedactedPostMortem {
        document: Name,
        lines: Vec<Redacted>,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Proposal {
    pub id: RequestId,
    pub asset: Asset,
    #[serde(flatten)]
    pub change: CatalogChange,
    pub reason: Redacted,
    pub authorized_approvers: Vec<UserId>,
    pub expires_at: Time,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ProposalView {
    #[serde(flatten)]
    pub proposal: Proposal,
    /// `None` while it is open.
    pub closure: Option<Closure>,
}

impl Proposal {
    /// Whether `command`, sent by `by`, decides this proposal, given that it is still open.
    pub fn check(&self, command: &ApprovalCommand, by: &Principal, now: Time) -> Result<(), Refusal> {
        command.check_credential(by)?;
        if !self.authorized_approvers.contains(&command.approver_id) {
            return Err(Refusal::NotAnOwner);
        }
        if now >= self.expires_at { Err(Refusal::Expired) } else { Ok(()) }
    }

    /// Whether the approver still speaks for the asset. One that nobody owns is decided by the owner that it would get.
    pub fn may_be_decided_by(&self, approver: &UserId, owners: &[Owner]) -> bool {
        match &self.change {
            CatalogChange::AddOwner { owner } if owners.is_empty() => owner.approvers.contains(approver),
            _ => owners.iter().any(|owner| owner.approvers.contains(approver)),
        }
    }
}

/// It follows the word "to".
impl fmt::Display for Proposal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let asset = &self.asset;
        match &self.change {
            CatalogChange::AddOwner { owner } => write!(f, "make {} an owner of {asset}", owner.name),
            CatalogChange::AddTerm { column, term } => {
                write!(f, "give {asset}.{column} the glossary term {}", Asset::of(term))
            }
            CatalogChange::PublishRedactedPostMortem { .. } => write!(f, "publish a redacted Post-Mortem on {asset}"),
        }
    }
}
