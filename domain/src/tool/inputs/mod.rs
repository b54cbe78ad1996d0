//! What each tool takes. Later tools take what earlier ones found.

pub use catalog::*;
pub use comms::*;
pub use infra::*;
pub use observe::*;
pub use repo::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Name, ServiceName, Time, Window};

/// Where and when to look.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Focus {
    /// `None` looks across all services.
    pub service: Option<ServiceName>,
    pub namespace: Option<Name>,
    pub window: Window,
    pub alert_at: Time,
    /// When the fault began, once metrics have shown it.
    pub onset: Option<Time>,
}

/// Declares tools that take nothing but a [`Focus`].
macro_rules! scans {
    ($($(#[$doc:meta])* $name:ident = $tool:literal, $source:ident -> $output:ty;)*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        pub struct $name {
            #[serde(flatten)]
            pub focus: $crate::tool::inputs::Focus,
        }

        impl $crate::tool::ToolInput for $name {
            const NAME: &'static str = $tool;
            const SOURCE: $crate::evidence::Source = $crate::evidence::Source::$source;
            type Output = $output;

            fn service(&self) -> Option<&$crate::ServiceName> {
                self.focus.service.as_ref()
            }

            fn window(&self) -> Option<$crate::Window> {
                Some(self.focus.window)
            }
        }
    )*};
}

/// Declares any other tool. After `about` comes its service, and after `over` its window.
macro_rules! tools {
    ($(
        $(#[$doc:meta])*
        $name:ident = $tool:literal, $source:ident -> $output:ty {
            $($(#[$field_doc:meta])* $field:ident: $type:ty),* $(,)?
        } about |$this:pat_param| $service:expr $(, over $window:ident)?;
    )*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $type,)*
        }

        impl $crate::tool::ToolInput for $name {
            const NAME: &'static str = $tool;
            const SOURCE: $crate::evidence::Source = $crate::evidence::Source::$source;
            type Output = $output;

            fn service(&self) -> Option<&$crate::ServiceName> {
                let $this = self;
                $service
            }

            $(fn window(&self) -> Option<$crate::Window> {
                Some(self.$window)
            })?
        }
    )*};
}

// After the macros, so that these can use them.
mod catalog;
mod comms;
mod infra;
mod observe;
mod repo;
