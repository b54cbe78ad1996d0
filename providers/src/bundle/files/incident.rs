//! `incident.json`: what fired.

use sentinel_domain::{
    ExternalId, Redacted,
    name::Urn,
    trigger::{Alert, Kind},
};

use crate::bundle::{
    error::Flaw,
    read::{Cell, Field, Lines, json},
};

const FIELDS: [Field; 9] = [
    Field::required("title"),
    Field::required("at"),
    Field::optional("service"),
    Field::optional("namespace"),
    Field::optional("signal"),
    Field::optional("id"),
    Field::optional("kind"),
    Field::optional("asset"),
    Field::optional("assertion"),
];

const KINDS: &[(&str, Kind)] = &[("incident", Kind::Incident), ("watch", Kind::Watch), ("data", Kind::Data)];

pub struct IncidentFile {
    pub alert: Alert,
    pub id: Option<ExternalId>,
    pub kind: Kind,
    /// Set exactly for a data incident: its asset, and the assertion that failed.
    pub failure: Option<(Urn, Option<Urn>)>,
}

pub fn read(lines: &mut Lines<'_>) -> Result<IncidentFile, Flaw> {
    json::single(lines, |line, text| {
        let ([title, at, service, namespace, signal, id, kind, asset, assertion], places) =
            json::record(line, text, FIELDS)?;
        // The file is usually typed with a key to a line, so an error names the key's line.
        let flaw = |cell: &Cell<'_>| {
            let place = FIELDS.iter().zip(places).find(|(field, _)| field.name == cell.field);
            let line = place.map_or(line, |(_, place)| json::line_of(line, text, place));
            move |cause| Flaw::at(line, cause)
        };
        let alert = Alert {
            title: title.words().map(Redacted::new).map_err(flaw(&title))?,
            at: at.time().map_err(flaw(&at))?,
            service: service.optional_name().map_err(flaw(&service))?,
            namespace: namespace.optional_name().map_err(flaw(&namespace))?,
            signal: signal.given().map(Cell::metric).transpose().map_err(flaw(&signal))?,
        };
        let named = kind.given().map_or(Ok(Kind::Incident), |kind| kind.keyword(KINDS)).map_err(flaw(&kind))?;
        let failure = match (named, asset.optional_name().map_err(flaw(&asset))?) {
            (Kind::Data, None) => return Err(flaw(&kind)("a data incident needs the URN of its \"asset\"".to_owned())),
            (Kind::Data, Some(urn)) => Some((urn, assertion.optional_name().map_err(flaw(&assertion))?)),
            (Kind::Incident | Kind::Watch, _) => None,
        };
        Ok(IncidentFile { alert, id: id.optional_name().map_err(flaw(&id))?, kind: named, failure })
    })
}
