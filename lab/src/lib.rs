//! A small shop on real services, in which to cause an incident.
