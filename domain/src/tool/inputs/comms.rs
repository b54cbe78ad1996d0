//! What the `comms.*` tools take.

use crate::{ExternalId, Name, Redacted, approval::ApprovalRequest, tool::outputs::*};

tools! {
    /// Looks up who is on call for an Incident's escalation policy, on a read of its own.
    GetOnCall = "comms.get_oncall", Paging -> OnCallLookup {
        incident: ExternalId,
    } about |_| None;

    /// Posts an update to the internal incident channel.
    PostToSlack = "comms.post_to_slack", Chat -> Delivery {
        /// Identifies the message, so that a retry can find the first copy.
        marker: Name,
        headline: Redacted,
        lines: Vec<Redacted>,
    } about |_| None;

    /// Posts an Approval Request to the internal incident channel.
    RequestApproval = "comms.request_approval", Chat -> Delivery {
        request: ApprovalRequest,
    } about |it| Some(&it.request.service);
}
