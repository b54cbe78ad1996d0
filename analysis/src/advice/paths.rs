//! Advice on requests that leave their usual path.

use sentinel_domain::conclusion::CauseKind::{self, *};

use super::Texts;

pub fn texts(kind: CauseKind) -> Option<Texts> {
    Some(match kind {
        RequestStepSkipped => [
            "Read the code of {} just before the step that vanished, for an early return or a swallowed exception, and \
             undo the flag, setting or data that now leads there.",
            "Make {} fail loudly where it cannot finish a request, and alert on the share of requests that finish.",
            "Two traces of one operation of {}, from before and since: the later lacks the step, for the same input.",
        ],
        RequestAborted => [
            "Read the message that {} logs where its requests now stop, and undo the flag, setting or data behind it.",
            "Make {} report an aborted request as failed, and alert on the share of requests that finish.",
            "One trace through {} with its log lines: all is as usual up to the new message, and later steps are missing.",
        ],
        ResponseIncorrect => [
            "Call {} as its callers do and read the answer, then undo the flag, setting or data that spoils it.",
            "Check the content of the answers of {} in a probe, and not only their status.",
            "An answer of {} set against one from before: it is empty, partial or an error with the status of a success.",
        ],
        _ => return None,
    })
}
