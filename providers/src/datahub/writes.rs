//! The five mutations. Each can be sent twice: documents and assertions have ids of our making, and DataHub keeps one
//! of an owner or a term.

use sentinel_domain::{
    data::{Sla, WriteKind, guardrail::Write},
    digest::to_json,
};

use super::{DataHub, operation};
use crate::{failures::malformed, http::Call, source::Answer};

impl DataHub {
    pub(super) async fn carry_out(&self, write: &Write) -> Answer<()> {
        match write {
            Write::Document { id, kind, title, text, assets } => {
                let sub_type = if *kind == WriteKind::Refusal { "Governance Refusal" } else { "Post-Mortem" };
                let create = operation!("createDocument", {"input": {
                    "id": id, "subType": sub_type, "title": title, "state": "PUBLISHED",
                    "contents": {"text": text}, "relatedAssets": assets,
                }});
                match self.mutate("createDocument", create).await {
                    Err(failure) if failure.message.contains("already exists") => {
                        let urn = format!("urn:li:document:{id}");
                        let update = operation!("updateDocument", {"input": {"urn": urn, "contents": {"text": text}}});
                        self.mutate("updateDocumentContents", update).await
                    }
                    outcome => outcome,
                }
            }
            Write::Assertion { urn, asset, sla, description } => {
                let kind = match sla {
                    Sla::UpdatedWithin { .. } => "Freshness SLA",
                    Sla::KeepsColumn { .. } => "Schema SLA",
                    Sla::PassesChecks { .. } => "Quality SLA",
                };
                let upsert = operation!("upsertAssertion", {"urn": urn, "input": {
                    "entityUrn": asset, "type": kind, "description": description,
                    "platform": {"name": "sentinel"}, "logic": to_json(sla).to_string(),
                }});
                self.mutate("upsertCustomAssertion", upsert).await
            }
            Write::Owner { asset, owner } => {
                let kind = if owner.starts_with("urn:li:corpGroup:") { "CORP_GROUP" } else { "CORP_USER" };
                let add = operation!("addOwner", {"input": {
                    "ownerUrn": owner, "ownerEntityType": kind, "resourceUrn": asset,
                    "ownershipTypeUrn": "urn:li:ownershipType:__system__technical_owner",
                }});
                self.mutate("addOwner", add).await
            }
            Write::Term { asset, column, term } => {
                let add = operation!("addTerm", {"input": {
                    "termUrn": term, "resourceUrn": asset, "subResourceType": "DATASET_FIELD", "subResource": column,
                }});
                self.mutate("addTerm", add).await
            }
        }
    }

    async fn mutate(&self, name: &str, call: Call) -> Answer<()> {
        if self.field(name, call.write()).await? == false {
            Err(malformed("it declined, and gave no reason"))
        } else {
            Ok(())
        }
    }
}
