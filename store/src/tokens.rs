//! Personal tokens. Only a token's digest is stored. Its row is the audit record of minting, and is never deleted.

use sea_orm::{ActiveValue::Set, ColumnTrait, EntityTrait, QueryFilter, QueryOrder};
use sentinel_domain::{Digest, Name, Time, UserId, approval::Principal};

use crate::{
    Store,
    codec::{nanos, time},
    error::Result,
    tables::tokens::{ActiveModel, Column, Entity, Model},
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Token {
    pub name: Name,
    pub approver: Option<UserId>,
    pub created_at: Time,
    /// The operating-system user who minted it.
    pub created_by: Name,
    pub revoked_at: Option<Time>,
}

impl Store {
    /// Fails if the digest is already stored, revoked or not.
    pub async fn add_token(&self, digest: &Digest, token: Token) -> Result<()> {
        let insert = Entity::insert(ActiveModel {
            digest: Set(digest.to_string()),
            name: Set(token.name.to_string()),
            approver: Set(token.approver.map(|approver| approver.to_string())),
            created_at: Set(nanos(token.created_at)),
            created_by: Set(token.created_by.to_string()),
            revoked_at: Set(token.revoked_at.map(nanos)),
        });
        self.database.write(|db| Box::pin(async { Ok(insert.exec_without_returning(db).await?) })).await?;
        Ok(())
    }

    /// Who holds the token with this digest; `None` if it is unknown or revoked.
    pub async fn principal(&self, digest: &Digest) -> Result<Option<Principal>> {
        let row = self.database.one(Entity::find_by_id(digest.as_str()).filter(Column::RevokedAt.is_null())).await?;
        Ok(row.map(token).map(|Token { name, approver, .. }| Principal::Person { name, approver }))
    }

    /// Every token ever minted, oldest first.
    pub async fn tokens(&self) -> Result<Vec<Token>> {
        let rows = self.database.all(Entity::find().order_by_asc(Column::CreatedAt).order_by_asc(Column::Name)).await?;
        Ok(rows.into_iter().map(token).collect())
    }

    /// Revokes the live tokens with this name, and says how many there were.
    pub async fn revoke_tokens(&self, name: &Name, at: Time) -> Result<u64> {
        let update = Entity::update_many()
            .set(ActiveModel { revoked_at: Set(Some(nanos(at))), ..Default::default() })
            .filter(Column::Name.eq(name.as_str()))
            .filter(Column::RevokedAt.is_null());
        self.database.write(|db| Box::pin(async { Ok(update.exec(db).await?.rows_affected) })).await
    }
}

fn token(row: Model) -> Token {
    Token {
        name: row.name.into(),
        approver: row.approver.map(UserId::from),
        created_at: time(row.created_at),
        created_by: row.created_by.into(),
        revoked_at: row.revoked_at.map(time),
    }
}
