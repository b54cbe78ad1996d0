//! Holds requests to a vendor's specification, and serves its recorded replies.
