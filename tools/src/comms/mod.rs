//! `comms.*`: the team's own people and channel. Nothing here reaches a customer.

mod approval;
mod messages;
mod people;

use sentinel_domain::{Name, Redacted, finding::MessagePosted, tool::outputs::Delivery};

fn delivered(channel: Name, marker: Name, headline: Redacted) -> Delivery {
    Delivery { posted: Some(MessagePosted { service: None, channel, marker, headline }), ..Delivery::default() }
}
