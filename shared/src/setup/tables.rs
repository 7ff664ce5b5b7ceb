//! Creating tables from the schema.

use aws_sdk_dynamodb::{
    error::BuildError,
    types::{
        AttributeDefinition, BillingMode, GlobalSecondaryIndex, KeySchemaElement, KeyType, Projection, ProjectionType,
        ScalarAttributeType, TimeToLiveSpecification,
    },
};

use crate::{
    Error, Result,
    access::System,
    schema::{EXPIRES, Keys, Table},
};

impl From<BuildError> for Error {
    fn from(error: BuildError) -> Self {
        Self::storage(error)
    }
}

fn key_schema(keys: Keys) -> Result<Vec<KeySchemaElement>, BuildError> {
    let element = |(name, kind)| KeySchemaElement::builder().attribute_name(name).key_type(kind).build();
    keys.names().zip([KeyType::Hash, KeyType::Range]).map(element).collect()
}

pub async fn create_missing_tables(system: &System) -> Result<()> {
    let store = &system.store;
    for table in Table::ALL {
        let (spec, name) = (table.spec(), store.table_name(table));
        match store.call()?.describe_table().table_name(&name).send().await {
            Ok(_) => continue,
            Err(error) if error.as_service_error().is_some_and(|error| error.is_resource_not_found_exception()) => {}
            Err(error) => return Err(error.into()),
        }
        let mut create = store.call()?.create_table().table_name(&name).billing_mode(BillingMode::PayPerRequest);
        let attributes = spec.keys.names().chain(spec.index.iter().flat_map(|index| index.keys.names()));
        for attribute in std::collections::BTreeSet::from_iter(attributes) {
            let definition = AttributeDefinition::builder().attribute_name(attribute);
            create = create.attribute_definitions(definition.attribute_type(ScalarAttributeType::S).build()?);
        }
        if let Some(index) = spec.index {
            let kind = if index.keys_only { ProjectionType::KeysOnly } else { ProjectionType::All };
            let built =
                GlobalSecondaryIndex::builder().index_name(index.name).set_key_schema(Some(key_schema(index.keys)?));
            create = create.global_secondary_indexes(
                built.projection(Projection::builder().projection_type(kind).build()).build()?,
            );
        }
        create.set_key_schema(Some(key_schema(spec.keys)?)).send().await?;
        if spec.ttl {
            let ttl = TimeToLiveSpecification::builder().attribute_name(EXPIRES).enabled(true).build()?;
            store.call()?.update_time_to_live().table_name(&name).time_to_live_specification(ttl).send().await?;
        }
    }
    Ok(())
}
