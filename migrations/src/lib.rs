//! The store's schema, as explicit migrations.
