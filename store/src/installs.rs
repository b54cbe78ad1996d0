//! OAuth installs. The store sees a state only as its digest, and a secret only as the caller has encrypted it.

use sea_orm::{
    ActiveModelTrait, ActiveValue::Set, ColumnTrait, Condition, EntityTrait, IntoActiveModel, PaginatorTrait,
    QueryFilter, QuerySelect,
};
use sentinel_domain::{Digest, Time, approval::Principal};

use crate::{
    Store,
    codec::{FORMAT, decode, encode, nanos, time},
    error::Result,
    postgres::{Topic, take_turn},
    tables::{oauth_installs as installs, oauth_states as states},
};

/// The most installs that may await their callback.
pub const MAX_OPEN_STATES: u64 = 100;

/// An install that awaits its callback.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OpenState {
    pub verifier: Option<Vec<u8>>,
    pub by: Principal,
    pub expires_at: Time,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Install {
    pub version: InstallVersion,
    pub tokens: Vec<u8>,
    pub by: Principal,
    pub at: Time,
}

/// Changes whenever a provider's tokens do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct InstallVersion(i64);

impl Store {
    /// Forgets the states that have expired, and adds this one unless [`MAX_OPEN_STATES`] are left.
    pub async fn open_state(&self, provider: &str, digest: &Digest, state: OpenState, now: Time) -> Result<bool> {
        let row = states::Model {
            digest: digest.to_string(),
            provider: provider.to_owned(),
            verifier: state.verifier,
            format: FORMAT,
            started_by: encode(&state.by),
            expires_at: nanos(state.expires_at),
        };
        let write = self.database.write(move |db| {
            Box::pin(async move {
                take_turn(db, Topic::Installs).await?;
                states::Entity::delete_many().filter(states::Column::ExpiresAt.lte(nanos(now))).exec(db).await?;
                if states::Entity::find().count(db).await? >= MAX_OPEN_STATES {
                    return Ok(false);
                }
                states::Entity::insert(row.into_active_model().reset_all()).exec_without_returning(db).await?;
                Ok(true)
            })
        });
        write.await
    }

    /// Gives a state to one caller only, and only for its own provider and before it expires.
    pub async fn take_state(&self, provider: &str, digest: &Digest, now: Time) -> Result<Option<OpenState>> {
        let open = states::Entity::find_by_id(digest.as_str())
            .filter(states::Column::Provider.eq(provider))
            .filter(states::Column::ExpiresAt.gt(nanos(now)));
        // Anyone may send a callback, so one that names no state must cost no write.
        let Some(row) = self.database.one(open).await? else { return Ok(None) };
        let delete = states::Entity::delete_by_id(row.digest);
        if self.database.write(|db| Box::pin(async { Ok(delete.exec(db).await?.rows_affected) })).await? == 0 {
            return Ok(None);
        }
        let by = decode("installer", row.format, &row.started_by)?;
        Ok(Some(OpenState { verifier: row.verifier, by, expires_at: time(row.expires_at) }))
    }

    /// Takes the place of any earlier install. A refresh of that one can then no longer be stored.
    pub async fn put_install(&self, provider: &str, tokens: Vec<u8>, by: &Principal, at: Time) -> Result<()> {
        let mut row = installs::Model {
            provider: provider.to_owned(),
            version: 1,
            tokens,
            format: FORMAT,
            installed_by: encode(by),
            installed_at: nanos(at),
            refreshing_until: None,
        };
        let write = self.database.write(move |db| {
            Box::pin(async move {
                take_turn(db, Topic::Installs).await?;
                if let Some(earlier) = installs::Entity::find_by_id(&row.provider).lock_exclusive().one(db).await? {
                    row.version = earlier.version + 1;
                    installs::Entity::delete_by_id(earlier.provider).exec(db).await?;
                }
                installs::Entity::insert(row.into_active_model().reset_all()).exec_without_returning(db).await?;
                Ok(())
            })
        });
        write.await
    }

    pub async fn install(&self, provider: &str) -> Result<Option<Install>> {
        let Some(row) = self.database.one(installs::Entity::find_by_id(provider)).await? else { return Ok(None) };
        let by = decode("installer", row.format, &row.installed_by)?;
        Ok(Some(Install { version: InstallVersion(row.version), tokens: row.tokens, by, at: time(row.installed_at) }))
    }

    /// Takes the sole right to refresh this version of the tokens, and says whether it was free.
    pub async fn begin_refresh(&self, provider: &str, version: InstallVersion, now: Time, until: Time) -> Result<bool> {
        let lease = installs::Column::RefreshingUntil;
        let is_free = Condition::any().add(lease.is_null()).add(lease.lte(nanos(now)));
        let change = installs::ActiveModel { refreshing_until: Set(Some(nanos(until))), ..Default::default() };
        self.change_install(unchanged(provider, version).add(is_free), change).await
    }

    /// Gives that right back, with the new tokens if there are any. Does nothing, and says so, if the version is stale.
    pub async fn end_refresh(&self, provider: &str, version: InstallVersion, tokens: Option<Vec<u8>>) -> Result<bool> {
        let mut change = installs::ActiveModel { refreshing_until: Set(None), ..Default::default() };
        if let Some(tokens) = tokens {
            (change.tokens, change.version) = (Set(tokens), Set(version.0 + 1));
        }
        self.change_install(unchanged(provider, version), change).await
    }

    async fn change_install(&self, when: Condition, change: installs::ActiveModel) -> Result<bool> {
        let update = installs::Entity::update_many().set(change).filter(when);
        self.database.write(|db| Box::pin(async { Ok(update.exec(db).await?.rows_affected > 0) })).await
    }
}

fn unchanged(provider: &str, version: InstallVersion) -> Condition {
    Condition::all().add(installs::Column::Provider.eq(provider)).add(installs::Column::Version.eq(version.0))
}
