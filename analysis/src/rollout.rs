//! A Deployment's state, and the revision that a rollback would return to.
