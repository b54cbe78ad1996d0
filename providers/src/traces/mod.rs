//! What Jaeger, Tempo and bundles share: the JSON in which traces are written, and how a store of them is sampled.

mod attributes;
mod document;
mod legacy;
mod otlp;
mod sample;
mod scalar;
mod scope;
mod slices;
mod store;
mod trace;

pub use self::attributes::{Attribute, Labels};
pub(crate) use self::{
    document::{Contents, complaint},
    sample::Sampler,
    scalar::{TRACE_ID_BYTES, required_id},
    store::{Haul, Page, Store, unready},
    trace::Traces,
};
