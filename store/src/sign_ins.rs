//! The browsers that are signed in. The store sees a cookie only as its digest.

use sea_orm::{
    ActiveValue::Set, ColumnTrait, EntityTrait, ExprTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait,
};
use sentinel_domain::{Digest, Time};

use crate::{
    Store,
    codec::{from_word, nanos},
    error::Result,
    tables::sign_ins::{ActiveModel, Column, Entity, Model},
};

/// For one token. One more ends the oldest.
pub const MAX_SIGN_INS: u64 = 100;

const OPERATOR: &str = "operator";
const LINK: &str = "link";

/// What a browser signed in with. It is checked again at every request, so a sign-in ends with its token.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SignedInWith {
    PersonalToken(Digest),
    /// A digest of the token together with the cookie, since a token that a person chose could be guessed from its own.
    OperatorToken(Digest),
    /// The link that was printed at start-up.
    Link,
}

impl Store {
    /// Also forgets the sign-ins that have expired.
    pub async fn sign_in(&self, cookie: &Digest, with: SignedInWith, now: Time, expires_at: Time) -> Result<()> {
        let (holder, proof) = match with {
            SignedInWith::PersonalToken(digest) => (digest.to_string(), None),
            SignedInWith::OperatorToken(proof) => (OPERATOR.to_owned(), Some(proof.to_string())),
            SignedInWith::Link => (LINK.to_owned(), None),
        };
        let held = Entity::find().select_only().column(Column::Digest).filter(Column::Holder.eq(&holder));
        let kept = held.order_by_desc(Column::ExpiresAt).limit(MAX_SIGN_INS - 1).into_query();
        let too_many = Column::Holder.eq(&holder).and(Column::Digest.not_in_subquery(kept));
        let forget = Entity::delete_many().filter(Column::ExpiresAt.lte(nanos(now)).or(too_many));
        let insert = Entity::insert(ActiveModel {
            digest: Set(cookie.to_string()),
            holder: Set(holder),
            proof: Set(proof),
            expires_at: Set(nanos(expires_at)),
        });
        let write = self.database.write(|db| {
            Box::pin(async move {
                forget.exec(db).await?;
                Ok(insert.exec_without_returning(db).await.map(drop)?)
            })
        });
        write.await
    }

    /// `None` if the cookie is unknown or has expired.
    pub async fn signed_in_with(&self, cookie: &Digest, now: Time) -> Result<Option<SignedInWith>> {
        let row = self.database.one(Entity::find_by_id(cookie.as_str()).filter(Column::ExpiresAt.gt(nanos(now))));
        let read = |Model { holder, proof, .. }| match proof {
            Some(proof) => from_word("sign-in", proof).map(SignedInWith::OperatorToken),
            None if holder == LINK => Ok(SignedInWith::Link),
            None => from_word("sign-in", holder).map(SignedInWith::PersonalToken),
        };
        row.await?.map(read).transpose()
    }

    pub async fn sign_out(&self, cookie: &Digest) -> Result<()> {
        let delete = Entity::delete_by_id(cookie.as_str());
        self.database.write(|db| Box::pin(async { Ok(delete.exec(db).await.map(drop)?) })).await
    }
}
