//! Describes flattened types in the OpenAPI document.

use utoipa::{
    PartialSchema,
    openapi::{RefOr, Schema},
};

/// The schema of `T` without its refusal of further properties. Where `T` is flattened into another
/// type, that refusal would apply to the other type's properties.
pub fn extensible_schema<T: PartialSchema>() -> RefOr<Schema> {
    let mut schema = T::schema();
    if let RefOr::T(Schema::Object(object)) = &mut schema {
        object.additional_properties = None;
    }
    schema
}
