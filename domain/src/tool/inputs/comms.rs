//! What the `comms.*` tools take. A `marker` identifies a message, so that a retry can find the first copy.

use crate::{
    ExternalId, Name, Redacted, ServiceName, UserId,
    approval::{ApprovalRequest, Closure},
    message::{Message, Place, Section},
    name::ChatUser,
    tool::outputs::*,
};

tools! {
    /// Looks up who is on call for an Incident's escalation policy, on a read of its own.
    GetOnCall = "comms.get_oncall", Paging -> OnCallLookup {
        incident: ExternalId,
    } about |_| None;

    /// Finds the Slack user of each approver, so that their presses count and nobody else's.
    FindApproversInSlack = "comms.find_approvers_in_slack", Chat -> ChatLookup {
        incident: ExternalId,
        /// With none, those who are on call now.
        approvers: Vec<UserId>,
        /// Where an Approval Request is about to go. Its channel is checked meanwhile.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        asking_at: Option<Place>,
    } about |_| None;

    /// Reads what people did about an Incident: acknowledgements, escalations and notes.
    ReadIncidentLog = "comms.read_incident_log", Paging -> IncidentLogScan {
        incident: ExternalId,
    } about |_| None;

    /// Lists earlier Incidents that PagerDuty finds similar.
    FindPastIncidents = "comms.find_past_incidents", Paging -> PastIncidentScan {
        incident: ExternalId,
    } about |_| None;

    /// Posts an Investigation's card to the internal incident channel, or updates it in place.
    ShowCard = "comms.show_card", Chat -> Delivery {
        card: Message,
    } about |it| it.card.place.service.as_ref();

    /// Posts an update to the internal incident channel.
    PostToSlack = "comms.post_to_slack", Chat -> Delivery {
        marker: Name,
        #[serde(default)]
        place: Place,
        headline: Redacted,
        lines: Vec<Redacted>,
        /// They follow the lines.
        #[serde(default)]
        sections: Vec<Section>,
        #[serde(default)]
        mentions: Vec<ChatUser>,
    } about |it| it.place.service.as_ref();

    /// Posts an Approval Request, with its buttons, to the internal incident channel.
    RequestApproval = "comms.request_approval", Chat -> Delivery {
        request: ApprovalRequest,
        #[serde(default)]
        place: Place,
        /// How long it stays open once it is posted.
        #[serde(default)]
        lifetime_seconds: Option<u32>,
        /// The card in whose thread it belongs. It is posted first, if it is not there yet.
        #[serde(default)]
        card: Option<Message>,
    } about |it| Some(&it.request.service);

    /// Takes the buttons off a posted Approval Request, and says how it ended.
    CloseApprovalRequest = "comms.close_approval_request", Chat -> Delivery {
        request: ApprovalRequest,
        place: Place,
        closure: Closure,
    } about |it| Some(&it.request.service);

    /// Adds a note to an Incident. It changes nothing else about it.
    AddIncidentNote = "comms.add_incident_note", Paging -> Delivery {
        incident: ExternalId,
        marker: Name,
        headline: Redacted,
        lines: Vec<Redacted>,
    } about |_| None;

    /// Comments on a pull request of a private repository.
    CommentOnPullRequest = "comms.comment_on_pull_request", Repository -> Delivery {
        service: ServiceName,
        number: u64,
        marker: Name,
        headline: Redacted,
        lines: Vec<Redacted>,
    } about |it| Some(&it.service);

    /// Files an issue in a private repository, or comments on the open one that already covers it.
    FileIssue = "comms.file_issue", Issues -> Delivery {
        /// Whose repository it goes to, unless one is configured.
        service: Option<ServiceName>,
        /// Set if it is about data, and so goes to the pipelines' repository.
        #[serde(default)]
        is_about_data: bool,
        marker: Name,
        title: Redacted,
        lines: Vec<Redacted>,
        /// What whoever takes it up needs to know.
        brief: Vec<Section>,
    } about |it| it.service.as_ref();
}
