//! Sessions show the role that logged in, and statements are counted under the one that `SET ROLE` chose.

use std::collections::BTreeSet;

use sentinel_domain::evidence::{GapReason, Shortfall};

use super::{
    history::History,
    sessions::{Login, Owner},
};

/// The logins that have a service's name, or that its sessions use.
pub(super) fn own<'a>(history: &'a History, owner: &Owner) -> BTreeSet<&'a Login> {
    let used = history.applications.keys().filter(|(name, _)| owner.is_called(name)).map(|(_, login)| login);
    history.logins().into_iter().filter(|it| owner.is_called(&it.role)).chain(used).collect()
}

/// The further roles that those may become, where something has run as them.
pub(super) fn assumed<'a>(history: &'a History, own: &BTreeSet<&Login>) -> BTreeSet<&'a Login> {
    let reached: BTreeSet<Login> = own.iter().flat_map(|login| history.may_become(login)).collect();
    history.statements.keys().map(|key| &key.login).filter(|it| reached.contains(it) && !own.contains(it)).collect()
}

/// The server does not say who became a role, so any of its members may have run its statements.
pub(super) fn doubts(history: &History, owner: &Owner) -> Vec<Shortfall> {
    let own = own(history, owner);
    let doubt = |assumed: &Login| {
        let mut others = history.applications.keys().filter(|(name, login)| {
            !owner.is_called(name)
                && !own.contains(login)
                && (login == assumed || history.may_become(login).any(|it| it == *assumed))
        });
        let who = match others.next() {
            Some((name, login)) if name.is_empty() => format!("the login {}", login.role),
            Some((name, _)) => name.clone(),
            None => "any other member".to_owned(),
        };
        let role = &assumed.role;
        let detail = format!("its statements include all that ran as the role {role}, which {who} may also use");
        Shortfall::new(GapReason::NotOffered, detail)
    };
    assumed(history, &own).into_iter().map(doubt).collect()
}
