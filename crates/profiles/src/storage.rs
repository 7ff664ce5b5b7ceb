//! Creates, reads, lists and deletes a domain's profiles.

use fields::Profile;
use serde::Deserialize;
use shared::{
    access::{Access, Edit, View},
    metrics::ProfileSource,
    models::{Thing, marks::PROFILES_VERSION},
};
use store::{
    Attempt, Entity, Error, Name, Page, PageRequest, Result, Write,
    named_record::{self, NamedRecord, PutOutcome},
    records::etag,
    retry_on_conflict,
};
use telemetry::VisibleThings;

use crate::combination::check_all_things;

const MAX_PROFILES: usize = 100;
/// Every query reads all the domain's profiles, so their size is part of its cost.
const MAX_TOTAL_BYTES: usize = 64 * 1024;

/// The body of a `profile#NAME` record.
#[derive(Deserialize)]
#[serde(transparent)]
struct StoredProfile(Profile);

impl NamedRecord for StoredProfile {
    const PREFIX: &'static str = Profile::RECORD_PREFIX;
    const NOUN: &'static str = "profile";
    type Reply = Profile;

    fn into_reply(self) -> Profile {
        self.0
    }
}

/// The result of a change of a profile.
pub struct SavedProfile {
    pub outcome: PutOutcome,
    pub warnings: Vec<String>,
}

pub async fn get(access: &Access<View>, name: &Name) -> Result<Profile> {
    let visible = VisibleThings::load(access).await?;
    let profile = named_record::get::<StoredProfile>(&access.records(), name).await?;
    shown(profile, &visible).ok_or(Error::NotFound(StoredProfile::NOUN))
}

/// Lists the domain's profiles in order of name.
pub async fn list(access: &Access<View>, request: &PageRequest) -> Result<Page<Profile>> {
    let visible = VisibleThings::load(access).await?;
    let show = |profile| shown(profile, &visible);
    named_record::list_shown::<StoredProfile>(&access.records(), request, show).await
}

/// `None` if the profile is only for things outside the caller's scope.
fn shown(profile: Profile, visible: &VisibleThings) -> Option<Profile> {
    visible.narrow(&[], &profile.labels).map(|_| profile)
}

/// Creates or replaces a profile. `check_etag` receives the ETag of the existing profile, if there
/// is one, and can refuse the change.
pub async fn put(
    access: &Access<Edit>,
    profile: &Profile,
    check_etag: impl Fn(Option<String>) -> Result<()>,
) -> Result<SavedProfile> {
    validate(access, profile)?;
    retry_on_conflict(|| try_replace(access, &profile.name, Some(profile), &check_etag)).await
}

/// Deletes a profile. `check_etag` is as for [`put`].
pub async fn delete(
    access: &Access<Edit>,
    name: &Name,
    check_etag: impl Fn(Option<String>) -> Result<()>,
) -> Result<()> {
    retry_on_conflict(|| try_replace(access, name, None, &check_etag)).await?;
    Ok(())
}

/// A profile is valid if a thing could have its labels, units and settings.
fn validate(access: &Access<Edit>, profile: &Profile) -> Result<()> {
    let name = profile.name.parse::<Name>();
    let name = name.map_err(|why| Error::invalid("name", why))?;
    let example = Thing {
        labels: profile.labels.clone(),
        units: profile.units.clone(),
        fields: profile.fields.clone(),
        ..Thing::new(access.domain_name().clone(), name)
    };
    example.check().map_err(|error| Error::Invalid(vec![error]))
}

/// Stores `new` under `name`, or deletes the profile if `new` is `None`.
async fn try_replace(
    access: &Access<Edit>,
    name: &str,
    new: Option<&Profile>,
    check_etag: &impl Fn(Option<String>) -> Result<()>,
) -> Result<Attempt<SavedProfile>> {
    let records = access.records();
    let domain = access.current_domain().await?;
    let before = ProfileSource::new(records.clone(), &domain).load().await?;
    let old = before.iter().find(|profile| profile.name == name);
    check_etag(old.map(etag))?;
    if old.is_none() && new.is_none() {
        return Err(Error::NotFound(StoredProfile::NOUN));
    }
    let mut saved = SavedProfile {
        outcome: PutOutcome::from_previous(old),
        warnings: Vec::new(),
    };
    let log = access.audit_log();
    let Some(audit_entry) = log.change_entry(StoredProfile::NOUN, name, old, new)? else {
        // The request changes nothing.
        return Ok(Attempt::Done(saved));
    };

    let others = before.iter().filter(|profile| profile.name != name);
    let mut after = Vec::from_iter(others.chain(new).cloned());
    after.sort_by(|a, b| a.name.cmp(&b.name));
    let sort_key = StoredProfile::sort_key(name);
    let change = match new {
        Some(profile) => {
            check_limits(&after)?;
            records.put(&sort_key, profile, None)?
        }
        None => Write::delete(records.key(&sort_key)),
    };
    let unchecked = check_all_things(access, &before, &after).await?;
    saved.warnings.extend(unchecked);

    let new_version = named_record::update_version(&domain, PROFILES_VERSION, !after.is_empty());
    let writes = vec![change, new_version, audit_entry];
    if !access.store().commit(writes).await? {
        return Ok(Attempt::Conflict);
    }
    // This refreshes the cached domain, so that the next request to this process sees the change.
    // If it fails, the cached copy expires within seconds.
    _ = access.current_domain().await;
    Ok(Attempt::Done(saved))
}

fn check_limits(profiles: &[Profile]) -> Result<()> {
    if profiles.len() > MAX_PROFILES {
        return Err(Error::invalid(
            "name",
            format!("a domain has at most {MAX_PROFILES} profiles; one can cover many things"),
        ));
    }
    let size = serde_json::to_vec(profiles).map_err(Error::storage)?.len();
    if size > MAX_TOTAL_BYTES {
        return Err(Error::TooLarge(format!(
            "a domain's profiles take at most 64 KiB as JSON in all, and would take {size} bytes"
        )));
    }
    Ok(())
}
