//! Compares the tables with the schema and adds what is missing. Nothing is removed or replaced.

use std::{collections::BTreeSet, fmt, time::Duration};

use aws_sdk_dynamodb::{
    error::{BuildError, ProvideErrorMetadata},
    types::{
        AttributeDefinition, BillingMode, CreateGlobalSecondaryIndexAction, GlobalSecondaryIndex,
        GlobalSecondaryIndexUpdate, IndexStatus, KeySchemaElement, KeyType, Projection,
        ProjectionType, ProvisionedThroughput, ScalarAttributeType, StreamSpecification,
        StreamViewType, TableDescription, TableStatus, TimeToLiveSpecification, TimeToLiveStatus,
    },
};
use shared::access::System;
use store::{
    Error, Result, Store,
    schema::{EXPIRES, IndexSpec, KeySchema, Table},
};

/// The template puts this tag on its tables.
pub const STACK_TAG: &str = "thingstead:stack";
const TTL_ADVICE: &str =
    "DynamoDB takes one change of a TTL in an hour, so wait and run this again";

/// Something that the schema requires and that can be added without touching data.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Addition {
    Table,
    Index(IndexSpec),
    Stream,
    Ttl,
}

/// One addition to one table.
#[derive(Debug, Clone)]
pub struct TableChange {
    pub table: Table,
    pub name: String,
    pub addition: Addition,
}

impl fmt::Display for TableChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = &self.name;
        match self.addition {
            Addition::Table => write!(f, "create the table {name}, on demand"),
            Addition::Index(index) => write!(
                f,
                "add the index {} to {name}, with the table's capacity",
                index.name
            ),
            Addition::Stream => write!(f, "turn on the stream of {name}"),
            Addition::Ttl => write!(f, "turn on TTL for {name}, on the attribute {EXPIRES}"),
        }
    }
}

/// The differences between the existing tables and the schema.
#[derive(Debug, Default)]
pub struct TablePlan {
    pub changes: Vec<TableChange>,
    /// Differences that no addition can fix. If there are any, none of the changes may be applied.
    pub conflicts: Vec<String>,
    /// Whether the tables belong to a CloudFormation stack, which must then make any changes
    /// itself.
    pub is_stack_owned: bool,
}

async fn describe(store: &Store, name: &str) -> Result<Option<TableDescription>> {
    match store
        .begin_call()?
        .describe_table()
        .table_name(name)
        .send()
        .await
    {
        Ok(output) => Ok(output.table),
        Err(error)
            if error
                .as_service_error()
                .is_some_and(|error| error.is_resource_not_found_exception()) =>
        {
            Ok(None)
        }
        Err(error) => Err(error.into()),
    }
}

fn key_schema(keys: KeySchema) -> Result<Vec<KeySchemaElement>, BuildError> {
    let element = |(name, kind)| {
        KeySchemaElement::builder()
            .attribute_name(name)
            .key_type(kind)
            .build()
    };
    keys.names()
        .zip([KeyType::Hash, KeyType::Range])
        .map(element)
        .collect()
}

fn definitions(table: Table) -> Result<Vec<AttributeDefinition>, BuildError> {
    let spec = table.spec();
    let names = BTreeSet::from_iter(
        spec.keys
            .names()
            .chain(spec.index.iter().flat_map(|index| index.keys.names())),
    );
    let define = |name| {
        AttributeDefinition::builder()
            .attribute_name(name)
            .attribute_type(ScalarAttributeType::S)
            .build()
    };
    names.into_iter().map(define).collect()
}

fn projection(index: IndexSpec) -> Projection {
    Projection::builder()
        .projection_type(if index.keys_only {
            ProjectionType::KeysOnly
        } else {
            ProjectionType::All
        })
        .build()
}

fn new_images() -> Result<StreamSpecification, BuildError> {
    StreamSpecification::builder()
        .stream_enabled(true)
        .stream_view_type(StreamViewType::NewImage)
        .build()
}

/// Whether `schema`, of the table or of one of its indexes, has exactly these keys, and all are
/// strings.
fn has_keys(table: &TableDescription, schema: &[KeySchemaElement], keys: KeySchema) -> bool {
    let is_string = |key| {
        let defined = table
            .attribute_definitions()
            .iter()
            .find(|defined| defined.attribute_name() == key);
        defined.is_some_and(|defined| defined.attribute_type == ScalarAttributeType::S)
    };
    key_schema(keys).is_ok_and(|wanted| wanted == schema) && keys.names().all(is_string)
}

fn listed(keys: KeySchema) -> String {
    keys.names().collect::<Vec<_>>().join("` and `")
}

impl TablePlan {
    pub async fn read(system: &System) -> Result<Self> {
        let store = system.store();
        let mut plan = Self::default();
        let mut stack = None;
        for table in Table::ALL {
            let name = store.table_name(table);
            let additions = match describe(store, &name).await? {
                Some(found) => {
                    let tags = store
                        .begin_call()?
                        .list_tags_of_resource()
                        .set_resource_arn(found.table_arn.clone())
                        .send()
                        .await?;
                    let owner = tags.tags().iter().find(|tag| {
                        [STACK_TAG, "aws:cloudformation:stack-name"].contains(&tag.key())
                    });
                    let additions = plan.compare(store, table, &found).await?;
                    // Another template's stack matters only if this table needs a change. A
                    // Thingstead stack always matters, because it also creates the missing tables.
                    if let Some(owner) =
                        owner.filter(|owner| owner.key() == STACK_TAG || !additions.is_empty())
                    {
                        stack = Some(owner.value().to_owned());
                    }
                    additions
                }
                None => [Addition::Table]
                    .into_iter()
                    .chain(table.spec().ttl.then_some(Addition::Ttl))
                    .collect(),
            };
            plan.changes
                .extend(additions.into_iter().map(|addition| TableChange {
                    table,
                    name: name.clone(),
                    addition,
                }));
        }
        plan.is_stack_owned = stack.is_some();
        if let Some(stack) = stack
            && let Some(step) = plan.changes.first()
        {
            plan.conflicts.push(format!(
                "the stack `{stack}` owns these tables, so it is the one to {step}: deploy the current template. \
                 If that stack is gone, remove the tag `{STACK_TAG}` from the tables"
            ));
        }
        Ok(plan)
    }

    /// Returns what an existing table lacks, and records its conflicts.
    async fn compare(
        &mut self,
        store: &Store,
        table: Table,
        found: &TableDescription,
    ) -> Result<Vec<Addition>> {
        let spec = table.spec();
        let name = store.table_name(table);
        let mut additions = Vec::new();
        if !has_keys(found, found.key_schema(), spec.keys) {
            self.conflicts.push(format!(
                "the keys of {name} must be `{}`, as strings; use another prefix",
                listed(spec.keys)
            ));
        }
        if let Some(status @ (TableStatus::Creating | TableStatus::Deleting)) = found.table_status()
        {
            self.conflicts.push(format!(
                "the table {name} is {status}; wait until that has ended, and run this again"
            ));
            return Ok(additions);
        }
        if let Some(index) = spec.index {
            additions.extend(self.compare_index(table, &name, index, found));
        }
        if spec.stream {
            additions.extend(self.compare_stream(&name, found));
        }
        if spec.ttl {
            additions.extend(self.compare_ttl(store, &name).await?);
        }
        Ok(additions)
    }

    fn compare_index(
        &mut self,
        table: Table,
        name: &str,
        index: IndexSpec,
        description: &TableDescription,
    ) -> Option<Addition> {
        let indexes = description.global_secondary_indexes();
        let Some(found) = indexes
            .iter()
            .find(|found| found.index_name() == Some(index.name))
        else {
            return Some(Addition::Index(index));
        };
        // The memberships index needs neither a sort key nor attributes: all of a user's entries
        // are read at once, and only their keys are used.
        let is_for_usernames = table == Table::Memberships;
        let hash_only = KeySchema {
            sort: None,
            ..index.keys
        };
        let has_usable_keys = has_keys(description, found.key_schema(), index.keys)
            || (is_for_usernames && has_keys(description, found.key_schema(), hash_only));
        let projected = found.projection().and_then(Projection::projection_type);
        let lacks_attributes =
            !is_for_usernames && !index.keys_only && projected != Some(&ProjectionType::All);

        if let Some(status @ (IndexStatus::Creating | IndexStatus::Deleting)) = found.index_status()
        {
            self.conflicts.push(format!(
                "the index {} of {name} is {status}; wait until that has ended, and run this again",
                index.name
            ));
        } else if lacks_attributes {
            self.conflicts.push(format!("the index {} of {name} must project all attributes; delete it, and it will be made anew", index.name));
        } else if !has_usable_keys {
            self.conflicts.push(format!("the keys of the index {} of {name} must be `{}`; delete it, and it will be made anew", index.name, listed(index.keys)));
        }
        None
    }

    fn compare_stream(&mut self, name: &str, found: &TableDescription) -> Option<Addition> {
        let stream = found
            .stream_specification()
            .filter(|stream| stream.stream_enabled);
        match stream.and_then(|stream| stream.stream_view_type()) {
            None => return Some(Addition::Stream),
            Some(StreamViewType::NewImage | StreamViewType::NewAndOldImages) => {}
            Some(_) => self.conflicts.push(format!(
                "the stream of {name} has no new images; turn it off first"
            )),
        }
        None
    }

    async fn compare_ttl(&mut self, store: &Store, name: &str) -> Result<Option<Addition>> {
        let request = store.begin_call()?.describe_time_to_live().table_name(name);
        let ttl = request.send().await?.time_to_live_description;
        let status = ttl.as_ref().and_then(|ttl| ttl.time_to_live_status());
        let is_on = matches!(
            status,
            Some(TimeToLiveStatus::Enabled | TimeToLiveStatus::Enabling)
        );
        let is_disabling = status == Some(&TimeToLiveStatus::Disabling);
        match ttl.filter(|_| is_on).and_then(|ttl| ttl.attribute_name) {
None if is_disabling => self.conflicts.push(format!("the TTL of {name} is still being turned off; {TTL_ADVICE}")),
None => return Ok(Some(Addition::Ttl)),
Some(attribute) if attribute == EXPIRES => {}
Some(other) => self.conflicts.push(format!("the TTL of {name} is on `{other}`, and a table has only one; turn it off, and use `retention` instead")),
}
        Ok(None)
    }

    /// Whether the plan creates every table, because none exists yet.
    pub fn creates_all(&self) -> bool {
        Table::ALL.into_iter().all(|table| self.creates(table))
    }

    pub fn creates(&self, table: Table) -> bool {
        self.changes
            .iter()
            .any(|step| step.table == table && step.addition == Addition::Table)
    }
}

impl TableChange {
    /// Returns once the table and its indexes are ready, which on AWS can take minutes.
    pub async fn apply(&self, system: &System) -> Result<()> {
        let store = system.store();
        match self.addition {
            Addition::Table => self.create_table(store).await?,
            Addition::Index(index) => self.add_index(store, index).await?,
            Addition::Stream => self.enable_stream(store).await?,
            Addition::Ttl => self.enable_ttl(store).await?,
        }
        wait_until_ready(store, &self.name).await.map(drop)
    }

    async fn create_table(&self, store: &Store) -> Result<()> {
        let name = &self.name;
        let spec = self.table.spec();
        let mut create = store
            .begin_call()?
            .create_table()
            .table_name(name)
            .billing_mode(BillingMode::PayPerRequest);
        if let Some(index) = spec.index {
            let built = GlobalSecondaryIndex::builder()
                .index_name(index.name)
                .projection(projection(index));
            create = create.global_secondary_indexes(
                built
                    .set_key_schema(Some(key_schema(index.keys)?))
                    .build()?,
            );
        }
        create = create.set_stream_specification(spec.stream.then(new_images).transpose()?);
        let create = create.set_attribute_definitions(Some(definitions(self.table)?));
        create
            .set_key_schema(Some(key_schema(spec.keys)?))
            .send()
            .await?;
        Ok(())
    }

    async fn add_index(&self, store: &Store, index: IndexSpec) -> Result<()> {
        let name = &self.name;
        let provisioned = wait_until_ready(store, name).await?.provisioned_throughput;
        let capacity = provisioned
            .filter(|units| units.read_capacity_units > Some(0))
            .map(|units| {
                let capacity = ProvisionedThroughput::builder()
                    .set_read_capacity_units(units.read_capacity_units);
                capacity
                    .set_write_capacity_units(units.write_capacity_units)
                    .build()
            });
        let action = CreateGlobalSecondaryIndexAction::builder()
            .index_name(index.name)
            .set_key_schema(Some(key_schema(index.keys)?))
            .projection(projection(index))
            .set_provisioned_throughput(capacity.transpose()?);
        let update = store.begin_call()?.update_table().table_name(name);
        update
            .set_attribute_definitions(Some(definitions(self.table)?))
            .global_secondary_index_updates(
                GlobalSecondaryIndexUpdate::builder()
                    .create(action.build()?)
                    .build(),
            )
            .send()
            .await?;
        Ok(())
    }

    async fn enable_stream(&self, store: &Store) -> Result<()> {
        let name = &self.name;
        wait_until_ready(store, name).await?;
        store
            .begin_call()?
            .update_table()
            .table_name(name)
            .stream_specification(new_images()?)
            .send()
            .await?;
        Ok(())
    }

    async fn enable_ttl(&self, store: &Store) -> Result<()> {
        let name = &self.name;
        let ttl = TimeToLiveSpecification::builder()
            .attribute_name(EXPIRES)
            .enabled(true)
            .build()?;
        let update = store
            .begin_call()?
            .update_time_to_live()
            .table_name(name)
            .time_to_live_specification(ttl);
        update.send().await.map_err(|error| match error.code() {
            // DynamoDB can report DISABLED while it still refuses another change within the hour.
            Some("ValidationException") => {
                let cause = error.message().unwrap_or_default();
                Error::Unavailable(format!(
                    "the TTL of {name} cannot be turned on ({cause}); {TTL_ADVICE}"
                ))
            }
            _ => error.into(),
        })?;
        Ok(())
    }
}

async fn wait_until_ready(store: &Store, name: &str) -> Result<TableDescription> {
    let is_ready = |table: &TableDescription| {
        let indexes = table.global_secondary_indexes().iter();
        table.table_status == Some(TableStatus::Active)
            && indexes
                .filter_map(|index| index.index_status())
                .all(|status| *status == IndexStatus::Active)
    };
    for _ in 0..3_600 {
        // DescribeTable may not find a table that has only just been created.
        if let Some(table) = describe(store, name).await?.filter(is_ready) {
            return Ok(table);
        }
        tokio::time::sleep(Duration::from_secs(2)).await;
    }
    Err(Error::Unavailable(format!(
        "{name} is not ready after two hours; run this again once it is"
    )))
}

/// Adds everything that is missing, without asking the user. This is meant for the embedded store.
pub async fn create_missing_tables(system: &System) -> Result<()> {
    let plan = TablePlan::read(system).await?;
    if let Some(conflict) = plan.conflicts.first() {
        return Err(Error::storage(conflict));
    }
    for step in &plan.changes {
        step.apply(system).await?;
    }
    Ok(())
}

/// The ARN of the metrics table's stream. A stack that uses existing tables needs it as a
/// parameter.
pub async fn stream_arn(system: &System) -> Result<Option<String>> {
    Ok(
        describe(system.store(), &system.store().table_name(Table::Metrics))
            .await?
            .and_then(|table| table.latest_stream_arn),
    )
}
