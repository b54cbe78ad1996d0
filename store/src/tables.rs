//! The tables, as the latest migration leaves them. Times are [`crate::codec::nanos`].

macro_rules! tables {
    ($($(#[$doc:meta])* $module:ident = $name:tt { $($columns:tt)* })*) => {$(
        $(#[$doc])*
        pub mod $module {
            use sea_orm::entity::prelude::*;

            #[derive(Debug, Clone, PartialEq, Eq, DeriveEntityModel)]
            #[sea_orm(table_name = $name)]
            pub struct Model { $($columns)* }

            #[derive(Debug, Clone, Copy, EnumIter, DeriveRelation)]
            pub enum Relation {}

            impl ActiveModelBehavior for ActiveModel {}
        }
    )*};
}

tables! {
    /// The format of every build that has opened the store.
    formats = "formats" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub version: i64,
    }

    memories = "memories" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub investigation_id: String,
        /// Empty for one that is about no service.
        pub service: String,
        pub opened_at: i64,
        pub recallable_since: Option<i64>,
        pub format: i64,
        pub memory: String,
    }

    investigations = "investigations" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: String,
        pub epoch: i64,
        /// Overrides the status in `summary`, so that it can be set without reading that.
        pub status: String,
        pub format: i64,
        pub summary: String,
        pub incident_id: Option<String>,
        /// The key of the Watch or the data signal that opened it.
        pub other_key: Option<String>,
        /// Its first claim moves this to `events`.
        pub first_event: Option<String>,
        /// Set while this is a Watch that an Incident could adopt.
        pub watched_service: Option<String>,
        pub created_at: i64,
        pub updated_at: i64,
        /// When the oldest unsettled entry arrived.
        pub inbox_since: Option<i64>,
        /// The earliest timer. The events say which timers there are; the sweep needs only the first.
        pub timer_due: Option<i64>,
        /// The earliest of those that do not wait behind new Incidents.
        pub urgent_timer_due: Option<i64>,
        /// Since when it has had work in flight or waiting, less any head start.
        pub active_since: Option<i64>,
        /// The node that claimed it last.
        pub owner: Option<String>,
    }

    nodes = "nodes" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: String,
        pub joined_at: i64,
        pub lease_until: i64,
        pub report: Option<String>,
    }

    sign_ins = "sign_ins" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub digest: String,
        /// A personal token's digest, `operator` or `link`.
        pub holder: String,
        pub proof: Option<String>,
        pub expires_at: i64,
    }

    /// Which Watch stands for each firing of an alert.
    firings = "firings" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub key: String,
        pub topic: String,
        pub member: String,
        pub investigation_id: String,
        pub started_at: i64,
        pub ended_at: Option<i64>,
    }

    events = "events" {
        /// Rises in commit order within one Investigation.
        #[sea_orm(primary_key)]
        pub id: i64,
        pub investigation_id: String,
        pub context_id: String,
        pub version: i64,
        pub at: i64,
        pub format: i64,
        pub event: String,
    }

    inbox = "inbox" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub investigation_id: String,
        pub dedupe: Option<String>,
        pub received_at: i64,
        /// The format of whichever of `command` and `verdict` was written last.
        pub format: i64,
        pub command: String,
        pub verdict: Option<String>,
    }

    workload_locks = "workload_locks" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub cluster: String,
        #[sea_orm(primary_key, auto_increment = false)]
        pub namespace: String,
        #[sea_orm(primary_key, auto_increment = false)]
        pub name: String,
        pub investigation_id: String,
        pub request_id: String,
        pub format: i64,
        pub request: String,
    }

    workload_waiters = "workload_waiters" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub investigation_id: String,
        pub holder_id: String,
    }

    /// One row: who last posted a card before knowing its cause.
    openings = "openings" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: i64,
        pub investigation_id: String,
        pub last_incident_at: i64,
    }

    causes = "causes" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub cause: String,
        /// The lead.
        pub investigation_id: String,
        pub thread: String,
        pub can_lead: bool,
        /// The lead has been sent a command about new links, and has not looked since.
        pub is_told: bool,
        pub last_joined_at: i64,
    }

    links = "links" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub investigation_id: String,
        pub cause: String,
        pub thread: String,
        pub joined_at: i64,
        pub format: i64,
        pub incident: String,
        /// Its own request, once that was rejected or carried out.
        pub settled: Option<String>,
        pub settled_at: Option<i64>,
    }

    tokens = "tokens" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub digest: String,
        pub name: String,
        pub approver: Option<String>,
        pub created_at: i64,
        pub created_by: String,
        pub revoked_at: Option<i64>,
    }

    mode_switches = "mode_switches" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub format: i64,
        pub switch: String,
    }

    /// What the latest switches have set.
    modes = "modes" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub scope: String,
        pub mode: String,
    }

    oauth_states = "oauth_states" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub digest: String,
        pub provider: String,
        pub verifier: Option<Vec<u8>>,
        pub format: i64,
        pub started_by: String,
        pub expires_at: i64,
    }

    oauth_installs = "oauth_installs" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub provider: String,
        pub version: i64,
        pub tokens: Vec<u8>,
        pub format: i64,
        pub installed_by: String,
        pub installed_at: i64,
        /// Until then, one process has the sole right to refresh.
        pub refreshing_until: Option<i64>,
    }

    changes = "changes" {
        /// The digest of `change`.
        #[sea_orm(primary_key, auto_increment = false)]
        pub key: String,
        pub service: String,
        pub made_at: i64,
        pub received_at: i64,
        pub format: i64,
        pub change: String,
    }

    triage_runs = "triage_runs" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: String,
        /// `owner/name#number`.
        pub issue: String,
        pub created_at: i64,
        pub started_at: Option<i64>,
        /// When it may be claimed: at once, after a pause, or when its lease lapses. It is null once finished.
        pub due_at: Option<i64>,
        pub attempts: i64,
        pub format: i64,
        pub run: String,
    }

    cursors = "cursors" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub key: String,
        pub format: i64,
        pub value: String,
    }

    notes = "notes" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub key: String,
        pub value: String,
        pub written_at: Option<i64>,
    }
}
