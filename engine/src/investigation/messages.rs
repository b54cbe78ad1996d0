//! What the Parent tells the incident channel. A message never holds up the work, and each is sent once.

use sentinel_domain::{
    Digest, Name, Redacted,
    approval::ApprovalRequest,
    text,
    tool::inputs::{PostToSlack, RequestApproval},
};

use super::Turn;

impl Turn<'_> {
    pub(super) fn announce(&mut self) {
        let headline = text!("Investigating: {}", self.state.alert.title);
        self.post("opened", "let the channel know that the alert is being looked at", headline, Vec::new());
    }

    /// A collection that comes to the same answer as an earlier one posts nothing.
    pub(super) fn post_findings(&mut self) {
        let collection = &self.state.collection;
        let Some(conclusion) = &collection.conclusion else { return };
        let suspect = conclusion.suspects.first().filter(|_| conclusion.diagnosis.is_some());
        let gist = Digest::of(&(conclusion.confidence, suspect.map(|suspect| (&suspect.subject, suspect.kind))));
        let headline = match &conclusion.diagnosis {
            Some(diagnosis) => text!("Diagnosis ({} confidence): {}", conclusion.confidence, diagnosis.summary),
            None => text!("No cause can be named yet for: {}", self.state.alert.title),
        };
        let recommended = collection.recommendation.iter().flat_map(|it| {
            let withheld = it.withheld_because.iter().map(|why| text!("SENTINEL will not roll back: {why}."));
            [text!("Recommended: {}", it.summary)].into_iter().chain(withheld).chain(it.command.clone())
        });
        let lines =
            recommended.chain(conclusion.next_evidence.iter().map(|next| text!("To collect: {next}"))).collect();
        self.post(&format!("findings-{}", gist.short(8)), "tell the channel what was found", headline, lines);
    }

    pub(super) fn post_request(&mut self, request: &ApprovalRequest) {
        let reason = "nothing changes production without the approval of someone on call";
        self.ask_once(&request.id, reason, |_| RequestApproval { request: request.clone() });
    }

    pub(super) fn post_closing(&mut self) {
        let Some(post_mortem) = &self.state.post_mortem else { return };
        let headline = text!("The Post-Mortem draft is ready. {}", post_mortem.mitigation.summary);
        let lines =
            post_mortem.proposed_action_items.iter().map(|item| text!("Needs an owner: {}", item.text)).collect();
        let topic = format!("closed-{}", self.state.collection.number);
        self.post(&topic, "tell the channel how it ended, and what needs an owner", headline, lines);
    }

    /// What a lookout saw, after the Post-Mortem was first drafted.
    pub(super) fn post_news(&mut self, headline: Redacted) {
        let (topic, lines) = (format!("news-{}", self.state.looks), vec!["The Post-Mortem has been redrafted.".into()]);
        self.post(&topic, "tell the channel what has become of the workload", headline, lines);
    }

    fn post(&mut self, topic: &str, reason: &str, headline: Redacted, lines: Vec<Redacted>) {
        if self.state.may_respond(self.policy) {
            let marker = Name::new(format!("{}/{topic}", self.state.id));
            self.ask_once(topic, reason, |_| PostToSlack { marker, headline, lines });
        }
    }
}
