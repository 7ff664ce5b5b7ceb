//! The handle through which one thing's readings are read.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use fields::{FieldModel, SharedModels};
use jiff::Timestamp;
use series::Range;
use store::{Error, Result, Store, Stored};

use super::{PartitionKey, ProfileSource, layout::RowSources};
use crate::{
    access::Access,
    models::{Domain, Thing, marks::HAS_LAYOUT},
    retention::EffectiveRetention,
};

/// The memory for the field models of one query's things.
const MAX_MODEL_BYTES: usize = 64 << 20;

/// Read access to one thing's rows and digests.
#[derive(Clone)]
pub struct ThingReadings {
    pub(crate) store: Store,
    pub(crate) key: PartitionKey,
    pub(crate) retention: EffectiveRetention,
    pub(crate) thing: Stored<Thing>,
    /// Whether a read fails if it would miss readings, as when a key format is not recorded yet, a time zone is unknown
    /// or a partition is ambiguous. A reply must fail then, but the worker must continue. A row whose key is not a
    /// time at all gives only a warning in either case.
    pub(super) is_strict: bool,
    /// Read when it is first needed.
    pub(super) sources: Arc<OnceLock<RowSources>>,
    profiles: ProfileSource,
    /// Built when it is first needed.
    field_model: Arc<OnceLock<FieldModel>>,
    tenancy: Range,
    beyond_tenancy: OnceLock<Box<Self>>,
}

impl ThingReadings {
    /// All of the thing's readings, for the worker and for maintenance. A reply needs [`Self::for_caller`].
    pub fn new(store: &Store, domain: &Stored<Domain>, thing: Stored<Thing>) -> Self {
        let key = PartitionKey::new(&thing.value.domain, &thing.value.thing);
        Self {
            store: store.clone(),
            key,
            retention: EffectiveRetention::of(domain, &thing),
            thing,
            is_strict: false,
            sources: Arc::default(),
            profiles: ProfileSource::new(Domain::records(store, domain), domain),
            field_model: Arc::default(),
            tenancy: Range::ALL,
            beyond_tenancy: OnceLock::new(),
        }
    }

    /// The readings that the caller may see, of a thing that the caller can see. Reads are [strict](Self::strict).
    pub fn for_caller<N>(access: &Access<N>, thing: Stored<Thing>) -> Self {
        Self {
            tenancy: access.visible_times(),
            ..Self::new(access.store(), &access.domain, thing).strict()
        }
    }

    /// The times that the caller's scope covers. [`Self::rows`] and scans give no reading outside them.
    pub fn tenancy(&self) -> Range {
        self.tenancy
    }

    /// The same readings without the limit of the tenancy, for digests and for the intervals that cross its edges.
    pub fn beyond_tenancy(&self) -> &Self {
        if self.tenancy == Range::ALL {
            return self;
        }
        self.beyond_tenancy.get_or_init(|| {
            let mut whole = self.clone();
            whole.tenancy = Range::ALL;
            Box::new(whole)
        })
    }

    /// The same readings, for a reply to a caller: a read fails if it would miss rows.
    #[must_use]
    pub fn strict(self) -> Self {
        Self {
            is_strict: true,
            ..self
        }
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// The partition key of the thing's rows and digests.
    pub fn key(&self) -> &PartitionKey {
        &self.key
    }

    pub fn stored_thing(&self) -> &Stored<Thing> {
        &self.thing
    }

    pub fn thing(&self) -> &Thing {
        &self.thing.value
    }

    /// Distinguishes the thing from any other thing that has or had its name.
    pub fn thing_id(&self) -> &str {
        self.thing.id()
    }

    pub fn retention(&self) -> EffectiveRetention {
        self.retention
    }

    /// The time range that is not past retention. A reply must stay within it. Digests cover all rows, so that they do
    /// not depend on any setting.
    pub fn retained_range(&self) -> Range {
        Range::ALL.since(self.retention.cutoff(self.now()))
    }

    /// The part of [`Self::retained_range`] that is within the tenancy.
    pub fn visible_range(&self) -> Range {
        self.retained_range().intersection(self.tenancy)
    }

    pub fn now(&self) -> Timestamp {
        self.store.now()
    }

    /// See [`Store::budget_time`].
    pub fn budget_time(&self) -> Timestamp {
        self.store.budget_time()
    }

    /// The [`Self::budget_time`] at which work that can stop early should stop.
    pub fn deadline(&self) -> Timestamp {
        self.store.deadline()
    }

    pub fn is_budget_spent(&self) -> bool {
        self.store.is_budget_spent()
    }

    /// The thing's effective field settings and corrections. [`Self::rows`] does not apply them.
    pub async fn field_model(&self) -> Result<&FieldModel> {
        if let Some(model) = self.field_model.get() {
            return Ok(model);
        }
        let model = self.profiles.field_model(self.thing()).await?;
        Ok(self.field_model.get_or_init(|| model))
    }

    /// The unit of each field. Profiles' units are included once the field model is loaded, as it is for selected things.
    pub fn units(&self) -> &BTreeMap<String, String> {
        let model = self.field_model.get();
        model.map_or(&self.thing().units, FieldModel::units)
    }

    /// Builds the field models of many things of one domain, which reads its profiles only once.
    pub async fn load_field_models(all: &[Self]) -> Result<()> {
        let Some(first) = all.first() else {
            return Ok(());
        };
        let profiles = first.profiles.load().await?;
        let mut models = SharedModels::new(&profiles);
        for readings in all {
            let build = || models.model_of(readings.thing().own_settings());
            readings.field_model.get_or_init(build);
            if models.estimated_bytes() > MAX_MODEL_BYTES {
                let detail = "these things have too many different field settings for one query; select fewer things";
                return Err(Error::QueryTooLarge(detail.into()));
            }
        }
        Ok(())
    }

    /// A thing that the API created has [`HAS_LAYOUT`] if it has a layout. For a script's item, only a read can tell.
    fn may_have_layout(&self) -> bool {
        self.thing.item.contains_key(HAS_LAYOUT) || self.thing.id().is_empty()
    }

    /// Reads the sources of many things at once, which saves one call for each thing.
    pub async fn load_sources(all: &[Self]) -> Result<()> {
        let needs_read =
            |readings: &&Self| readings.sources.get().is_none() && readings.may_have_layout();
        let wanted: Vec<&Self> = all.iter().filter(needs_read).collect();
        let Some(first) = wanted.first() else {
            return Ok(());
        };
        let things: Vec<&Thing> = wanted.iter().map(|readings| readings.thing()).collect();
        let loaded = RowSources::read_many(&first.store, &things).await?;
        for (readings, sources) in wanted.iter().zip(loaded) {
            readings.sources.get_or_init(|| sources);
        }
        Ok(())
    }

    /// The partitions and key formats of the thing's rows.
    pub async fn sources(&self) -> Result<&RowSources> {
        if self.sources.get().is_none() && self.may_have_layout() {
            Box::pin(Self::load_sources(std::slice::from_ref(self))).await?;
        }
        let without_layout = || RowSources {
            partitions: vec![self.key.as_str().to_owned()],
            ..RowSources::default()
        };
        Ok(self.sources.get_or_init(without_layout))
    }
}
