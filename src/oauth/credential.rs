//! The credential of an installed app. The store is its only truth, so an install or a refresh by any process counts
//! from the next request.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use chrono::{TimeDelta, Utc};
use secrecy::SecretString;
use sentinel_domain::{Failure, FailureKind, Time};
use sentinel_providers::http::{Credential, Keys};
use sentinel_store::InstallVersion;
use tokio::{
    sync::Mutex,
    time::{Instant, sleep},
};

use super::{App, app::Tokens};

/// How long other processes leave a refresh to the one that began it. It outlasts the gate's deadlines.
const LEASE: TimeDelta = TimeDelta::seconds(45);
/// How long a caller waits for another process's refresh, and how often it looks.
const PATIENCE: Duration = Duration::from_secs(10);
const LOOK_EVERY: Duration = Duration::from_millis(100);
/// How long a failed refresh stands for the callers that follow.
const AFTER_FAILURE: Duration = Duration::from_secs(10);
/// A missing scope is refused like a stale token, and no refresh mends it.
const BETWEEN_REFUSALS: Duration = Duration::from_secs(60);

pub(super) struct Installed {
    app: Arc<App>,
    /// Held throughout a refresh, so that many callers make one.
    memory: Arc<Mutex<Memory>>,
}

#[derive(Default)]
struct Memory {
    /// New tokens that the store could not take. The vendor may have retired the ones that it holds.
    unsaved: Option<(InstallVersion, Vec<u8>)>,
    failed: Option<(InstallVersion, Instant, Failure)>,
    /// The tokens that the latest refusal led to.
    after_refusal: Option<(InstallVersion, Instant)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Cause {
    /// The token still works, so another process's refresh is not waited for.
    Ageing,
    Expired,
    Refused,
}

impl Installed {
    pub fn new(app: Arc<App>) -> Self {
        Self { app, memory: Arc::default() }
    }

    /// Returns once the store holds other tokens than those of `version`. The work has a task of its own, since a
    /// caller that gave up halfway would lose a refresh token that the vendor has already rotated.
    async fn renew(&self, version: InstallVersion, token: String, cause: Cause) -> Result<(), Failure> {
        let (app, memory, give_up_at) = (Arc::clone(&self.app), Arc::clone(&self.memory), Instant::now() + PATIENCE);
        let task = tokio::spawn(async move {
            while !memory.lock().await.try_refresh(&app, version, &token, cause).await? {
                if cause == Cause::Ageing || Instant::now() >= give_up_at {
                    return Err(Failure::new(FailureKind::Retryable, "another process is renewing its access"));
                }
                sleep(LOOK_EVERY).await;
            }
            Ok(())
        });
        task.await.map_err(|_| Failure::new(FailureKind::Retryable, "the renewal of its access was cut short"))?
    }
}

impl Memory {
    /// `false` while another process has the right to refresh.
    async fn try_refresh(
        &mut self,
        app: &App,
        version: InstallVersion,
        token: &str,
        cause: Cause,
    ) -> Result<bool, Failure> {
        let provider = app.flow.vendor().key();
        self.save(app).await?;
        if stored(app).await?.0 != version {
            return Ok(true);
        }
        if let Some((_, _, failure)) =
            self.failed.as_ref().filter(|it| it.0 == version && it.1.elapsed() < AFTER_FAILURE)
        {
            return Err(failure.clone());
        }
        let is_new = self.after_refusal.is_some_and(|(it, at)| it == version && at.elapsed() < BETWEEN_REFUSALS);
        if cause == Cause::Refused && is_new {
            return Err(Failure::new(FailureKind::Authorization, "its access has just been renewed"));
        }
        let now = Utc::now();
        if !app.store.begin_refresh(provider, version, now, now + LEASE).await? {
            return Ok(false);
        }
        match app.flow.refresh(&token.into()).await.and_then(|grant| app.seal(&grant, now)) {
            Ok(sealed) => self.unsaved = Some((version, sealed)),
            Err(failure) => {
                tracing::warn!(provider, %failure, "a refresh failed");
                let failure = match failure.kind {
                    FailureKind::Authorization => {
                        install(app, &format!("its access was not renewed ({})", failure.message))
                    }
                    _ => failure,
                };
                self.failed = Some((version, Instant::now(), failure.clone()));
                app.store.end_refresh(provider, version, None).await?;
                return Err(failure);
            }
        }
        self.save(app).await?;
        if cause == Cause::Refused {
            self.after_refusal = Some((stored(app).await?.0, Instant::now()));
        }
        Ok(true)
    }

    /// If there has been a new install meanwhile, the store keeps that.
    async fn save(&mut self, app: &App) -> Result<(), Failure> {
        if let Some((version, sealed)) = self.unsaved.clone() {
            app.store.end_refresh(app.flow.vendor().key(), version, Some(sealed)).await?;
            self.unsaved = None;
        }
        Ok(())
    }
}

#[async_trait]
impl Credential for Installed {
    async fn keys(&self) -> Result<Keys, Failure> {
        let (version, Tokens { access, refresh, renew_at, expires_at }) = stored(&self.app).await?;
        let has_come = |time: Option<Time>| time.is_some_and(|time| time <= Utc::now());
        let cause = if has_come(expires_at) { Cause::Expired } else { Cause::Ageing };
        let renewed = match refresh {
            _ if !has_come(renew_at) => return Ok(Keys::bearer(access.into())),
            Some(token) => self.renew(version, token, cause).await,
            None => Err(install(&self.app, "its access has expired")),
        };
        match renewed {
            Ok(()) => Ok(Keys::bearer(stored(&self.app).await?.1.access.into())),
            Err(_) if !has_come(expires_at) => Ok(Keys::bearer(access.into())),
            Err(failure) => Err(failure),
        }
    }

    async fn refused(&self, keys: &Keys) -> bool {
        let Ok((version, Tokens { access, refresh, .. })) = stored(&self.app).await else { return false };
        match refresh {
            _ if !keys.holds(&SecretString::from(access)) => true,
            Some(token) => self.renew(version, token, Cause::Refused).await.is_ok(),
            None => false,
        }
    }
}

async fn stored(app: &App) -> Result<(InstallVersion, Tokens), Failure> {
    let found = app.store.install(app.flow.vendor().key()).await?;
    let found = found.ok_or_else(|| install(app, "it is not installed"))?;
    Ok((found.version, app.open(&found.tokens)?))
}

fn install(app: &App, why: &str) -> Failure {
    let vendor = app.flow.vendor();
    Failure::new(
        FailureKind::Authorization,
        format!("{why}; install {vendor} with GET /oauth/{}/install", vendor.key()),
    )
}
