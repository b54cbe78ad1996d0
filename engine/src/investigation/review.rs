//! A person's verdict on the Diagnosis, and their own cause, which takes the place of ours.

use std::collections::BTreeSet;

use sentinel_domain::{
    Redacted, ServiceName,
    approval::{Principal, Refusal},
    conclusion::{Conclusion, Subject},
    event::Event,
    rating::{Correction, Rating, Review},
    text,
};

use super::{Investigation, Turn, commands::wrong_state};

impl Turn<'_> {
    pub(super) fn rate(&mut self, by: Principal, rating: Rating) -> Result<(), Refusal> {
        let state = &self.state;
        let conclusion =
            state.on_show().0.conclusion.as_ref().ok_or_else(|| wrong_state("nothing is concluded yet"))?;
        let (is_right, correction) = match rating {
            Rating::Right {} => (true, None),
            Rating::Wrong { cause, service } => {
                let service = service.filter(|it| !it.is_empty()).map(|it| self.policy.catalogue.meant(&it));
                let summary =
                    cause.filter(|it| !it.is_empty()).or_else(|| Some(text!("A fault in {}.", service.as_ref()?)));
                let given = summary
                    .map(|summary| Correction { service: service.or_else(|| state.named_in(&summary)), summary });
                // A second press of the button does not take back what someone wrote.
                (false, given.or_else(|| state.correction().cloned()))
            }
        };
        if conclusion.diagnosis.is_none() && correction.is_none() {
            return Err(wrong_state("there is no Diagnosis to rate, but you can give the cause"));
        }
        self.emit(Event::DiagnosisReviewed(Review { by, is_right, correction }));
        if self.state.collection.post_mortem_drafted {
            self.redraft();
        }
        Ok(())
    }
}

impl Investigation {
    pub(super) fn correction(&self) -> Option<&Correction> {
        self.review.as_ref()?.correction.as_ref()
    }

    pub(super) fn is_marked_wrong(&self) -> bool {
        self.review.as_ref().is_some_and(|it| !it.is_right)
    }

    /// A rating lapses when another cause is named. A person's own cause stays, unless that is now what is blamed.
    pub(super) fn weigh_review_against(&mut self, next: &Conclusion) {
        if self.on_show().0.conclusion.as_ref().and_then(Conclusion::cause) == next.cause() {
            return;
        }
        let blamed = next.cause().map(|(subject, _)| subject.clone());
        let stands = |it: &Correction| blamed.is_none() || blamed != it.service.clone().map(Subject::Service);
        self.review.take_if(|review| !review.correction.as_ref().is_some_and(stands));
        self.is_rated = false;
    }

    /// The one known service that a correction names. People often name ours too, to say that it was not that.
    fn named_in(&self, text: &Redacted) -> Option<ServiceName> {
        let (collection, findings) = self.on_show();
        let known = || findings.evidence.iter().filter_map(|it| it.finding.service());
        let words = text.split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c)).map(|it| it.trim_end_matches('.'));
        let mut named: BTreeSet<_> =
            words.filter_map(|word| known().find(|it| it.eq_ignore_ascii_case(word))).collect();
        if let (2.., Some((Subject::Service(ours), _))) =
            (named.len(), collection.conclusion.as_ref().and_then(Conclusion::cause))
        {
            named.remove(ours);
        }
        named.pop_first().filter(|_| named.is_empty()).cloned()
    }
}
