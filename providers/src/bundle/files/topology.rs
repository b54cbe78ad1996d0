//! `topology.csv`: who calls whom.

use std::{collections::BTreeSet, sync::Arc};

use sentinel_domain::observation::Dependency;

use crate::bundle::{
    error::Flaw,
    read::{Cell, Field, Interner, Lines, table},
    telemetry::ByService,
};

pub fn read(lines: &mut Lines<'_>) -> Result<ByService<Dependency>, Flaw> {
    let mut services = Interner::default();
    let mut dependencies = BTreeSet::new();
    table::read(lines, [Field::required("caller"), Field::required("callee")], |_, [caller, callee]| {
        let (caller, callee) = (services.read(&caller, Cell::name)?, services.read(&callee, Cell::name)?);
        dependencies.insert(Dependency { caller, callee });
        Ok(())
    })?;
    Ok(ByService::new(dependencies.into_iter().map(Arc::new).collect(), |edge| [&edge.caller, &edge.callee]))
}
