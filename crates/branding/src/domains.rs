//! Creates and changes domains together with their logos, and finds the brand that a domain shows.

use shared::{
    access::{Access, Admin, Operator, ViewDashboard},
    domains,
    models::{Brand, Domain},
};
use store::{Change, Result, Store, Stored, Username, Write};

use crate::{change::BrandChange, installation, logos::LogoSlot};

const ERROR_PREFIX: &str = "brand.";

/// Builds a new domain's item, and the write that stores its logo. Nothing is written yet.
pub fn new_domain(mut domain: Domain) -> Result<(Stored<Domain>, Vec<Write>)> {
    let requested = domain.brand.take();
    let unbranded = Stored::new(domain.clone())?;
    if requested.is_none() {
        return Ok((unbranded, Vec::new()));
    }
    let slot = LogoSlot::for_domain(&unbranded);
    let change = BrandChange::new(None, requested, &slot, ERROR_PREFIX)?;
    domain.brand = change.brand;
    Ok((unbranded.next_version(domain)?, change.writes))
}

/// [`domains::create`], for a domain whose brand may bring a logo.
pub async fn create_domain(
    operator: &Operator,
    domain: Domain,
    admin: Option<Username>,
) -> Result<Stored<Domain>> {
    domains::create(operator, domain, admin, new_domain).await
}

/// [`domains::update`], for a change that may touch the brand.
pub async fn update_domain(
    access: &Access<Admin>,
    change: impl Change<Domain>,
) -> Result<Stored<Domain>> {
    let slot = LogoSlot::for_domain(access.stored_domain());
    let apply = |old: &Stored<Domain>| -> Result<(Domain, Vec<Write>)> {
        let mut new = change(old)?;
        let old_brand = old.value.brand.as_ref();
        let checked = BrandChange::new(old_brand, new.brand.take(), &slot, ERROR_PREFIX)?;
        new.brand = checked.brand;
        Ok((new, checked.writes))
    };
    let new_settings = |old: &Stored<Domain>| apply(old).map(|(new, _)| new);
    let logo_writes = |old: &Stored<Domain>| {
        // Here `old` shows its `extra`, which `change` would take for an unknown property.
        apply(&old.clone().with_extra_shown(false)).map(|(_, writes)| writes)
    };
    domains::update(access, new_settings, logo_writes).await
}

/// The brand that the caller's domain shows.
pub async fn effective(access: &Access<ViewDashboard>) -> Result<Brand> {
    // The domain is read again, so that a brand that was just saved shows at once.
    let domain = access.current_domain().await?;
    for_domain(access.store(), &domain.value).await
}

/// The domain's own brand, with the installation's default for each property that it lacks.
pub async fn for_domain(store: &Store, domain: &Domain) -> Result<Brand> {
    let own = domain.brand.clone().unwrap_or_default();
    let default = installation::cached_default(store).await?;
    Ok(Brand {
        name: own.name.or(default.name),
        color: own.color.or(default.color),
        logo: own.logo.or(default.logo),
    })
}
