//! Changes to the catalog that wait for an owner. They keep no Investigation from finishing, since none is urgent.

use chrono::TimeDelta;
use sentinel_analysis::data::Cause;
use sentinel_domain::{
    Digest, Redacted,
    approval::{ApprovalCommand, Closure, Decision, Principal, Refusal},
    data::{Asset, CatalogChange, Owner, Proposal, ProposalView, Signal, WriteKind},
    event::Event,
    figure::listed,
    finding::{AssetOwners, AssetSchema, Column},
    lifecycle::Mode,
    markdown::plain,
    text,
    time::date_and_clock,
    tool::inputs::ApplyProposal,
};

use crate::investigation::{Investigation, Turn, messages::Post};

const LIFETIME: TimeDelta = TimeDelta::days(14);

/// The asset, the change, the reason, and those who may decide.
type Idea<'a> = (Asset, CatalogChange, Redacted, &'a [Owner]);

impl Turn<'_> {
    pub(super) fn make_proposals(&mut self, signal: &Signal, cause: Option<&Cause>) -> Option<()> {
        let (state, alerting) = (&self.state, Asset::of(&signal.asset));
        let data = state.data.as_ref().filter(|_| state.mode(self.policy) == Mode::Live)?;
        let ideas = match (data.written(WriteKind::Refusal), data.written(WriteKind::PostMortem).and(cause)) {
            (Some(refusal), _) => [state.redacted_post_mortem(signal, &refusal.asset), None],
            (None, Some(cause)) => [state.missing_owner(&alerting, cause), state.missing_term(&alerting, cause)],
            (None, None) => return None,
        };
        let proposal = |(asset, change, reason, owners): Idea<'_>| Proposal {
            id: Digest::of(&(&state.id, &asset, &change)).id("req").into(),
            authorized_approvers: owners.iter().flat_map(|it| it.approvers.clone()).collect(),
            expires_at: self.now + LIFETIME,
            asset,
            change,
            reason,
        };
        // Each kind is asked for once, however the draft changes.
        let kind = |it: &Proposal| std::mem::discriminant(&it.change);
        let is_new = |it: &Proposal| data.proposals.iter().all(|earlier| kind(&earlier.proposal) != kind(it));
        let new: Vec<_> = ideas
            .into_iter()
            .flatten()
            .map(proposal)
            .filter(|it| is_new(it) && !it.authorized_approvers.is_empty())
            .collect();
        for proposal in new {
            let (id, approvers) = (proposal.id.clone(), listed(&proposal.authorized_approvers));
            let lines = vec![
                proposal.reason.clone(),
                text!("For {approvers}: sentinel approve {} --request {id}", self.state.id),
            ];
            let post =
                Post { headline: text!("An owner's approval is needed to {proposal}."), lines, ..Post::default() };
            self.emit(Event::Proposed(Box::new(proposal)));
            self.post(&id, "tell the owners what waits for them", post);
        }
        Some(())
    }

    pub(in crate::investigation) fn decide_proposal(
        &mut self,
        command: &ApprovalCommand,
        by: &Principal,
    ) -> Result<(), Refusal> {
        command.check_credential(by)?;
        let mut all = self.state.data.iter().flat_map(|it| &it.proposals);
        let ProposalView { proposal, closure } =
            all.find(|it| it.proposal.id == command.request_id).ok_or(Refusal::UnknownRequest)?;
        if closure.is_some() {
            return Err(Refusal::Duplicate);
        }
        proposal.check(command, by, self.now)?;
        let approver = command.approver_id.clone();
        let closure = match command.decision {
            Decision::Reject => Closure::Rejected { approver },
            Decision::Approve if self.state.mode(self.policy) == Mode::Live => Closure::Approved { approver },
            Decision::Approve => return Err(Refusal::ModeChanged),
        };
        self.emit(Event::ProposalClosed { request_id: command.request_id.clone(), closure, by: by.clone() });
        Ok(())
    }

    pub(super) fn apply_approved(&mut self) {
        let approved =
            self.state.data.iter().flat_map(|it| &it.proposals).filter_map(|ProposalView { proposal, closure }| {
                let Some(Closure::Approved { approver }) = closure else { return None };
                Some(ApplyProposal {
                    marker: self.state.marker(&proposal.id),
                    proposal: proposal.clone(),
                    approver: approver.clone(),
                })
            });
        for input in Vec::from_iter(approved.filter(|_| self.state.mode(self.policy) == Mode::Live)) {
            self.send_regardless(input, "its owner approved it");
        }
    }
}

impl Investigation {
    fn owners_of(&self, asset: &Asset) -> Option<&[Owner]> {
        Some(&self.ledger.findings.all::<AssetOwners>().find(|it| it.asset.urn == asset.urn)?.owners)
    }

    /// An asset that nobody owns is offered to an owner of the one that it broke, who decides for themselves.
    fn missing_owner(&self, alerting: &Asset, Cause { asset, .. }: &Cause) -> Option<Idea<'_>> {
        self.owners_of(asset).filter(|owners| owners.is_empty())?;
        let owner = self.owners_of(alerting)?.iter().find(|it| !it.approvers.is_empty())?;
        let reason =
            text!("Nobody owns {asset}, where this began. {} owns {alerting}, which depends on it.", owner.name);
        Some((asset.clone(), CatalogChange::AddOwner { owner: owner.clone() }, reason, std::slice::from_ref(owner)))
    }

    /// The column that broke has a glossary term on one of the two datasets, and lacks it on the other.
    fn missing_term(&self, alerting: &Asset, Cause { asset, column, renamed_to, .. }: &Cause) -> Option<Idea<'_>> {
        let column_of = |asset: &Asset, name: &str| -> Option<&Column> {
            let schema = self.ledger.findings.all::<AssetSchema>().find(|it| it.asset.urn == asset.urn)?;
            schema.columns.iter().find(|it| it.name.eq_ignore_ascii_case(name))
        };
        let ends = [
            (asset, column_of(asset, renamed_to.as_ref().or(column.as_ref())?)?),
            (alerting, column_of(alerting, column.as_ref()?)?),
        ];
        [(ends[0], ends[1]), (ends[1], ends[0])].into_iter().find_map(|((lacking, bare), (having, full))| {
            let term = full.terms.iter().find(|term| !bare.terms.contains(term))?.clone();
            let reason = text!("{having}.{} has that term, and is the same data.", full.name);
            Some((
                lacking.clone(),
                CatalogChange::AddTerm { column: bare.path.clone(), term },
                reason,
                self.owners_of(lacking)?,
            ))
        })
    }

    /// It is made of names of assets, kinds and times alone, so no column, query or person's words can be in it.
    fn redacted_post_mortem(&self, signal: &Signal, marked: &Asset) -> Option<Idea<'_>> {
        let conclusion = self.collection.conclusion.as_ref()?;
        let cause = conclusion.cause().filter(|_| !self.is_marked_wrong()).map_or(
            "The cause is not recorded.".to_owned(),
            |(subject, kind)| {
                format!("It began in {}, with {kind} ({} confidence).", plain(subject), conclusion.confidence)
            },
        );
        let lines = vec![
            "## Summary".into(),
            text!("{} failed at {}. {cause}", plain(&Asset::of(&signal.asset)), date_and_clock(self.alert.at)),
            Redacted::default(),
            text!("The rest is withheld, and is in Investigation {}.", self.id),
        ];
        let change = CatalogChange::PublishRedactedPostMortem {
            document: signal.document_id(WriteKind::RedactedPostMortem),
            lines,
        };
        Some((marked.clone(), change, "The guardrail refused the whole Post-Mortem.".into(), self.owners_of(marked)?))
    }
}
