//! Helpers for describing operations, and the assembly of the whole OpenAPI document.

use axum::http::Method;
use store::{Name, Username};
use utoipa::{
    PartialSchema, ToSchema,
    openapi::{
        ComponentsBuilder, ContentBuilder, InfoBuilder, License, ObjectBuilder, OpenApi, Ref,
        RefOr, Response, ResponseBuilder, Schema, SecurityRequirement, Type,
        path::Operation,
        security::{Http, HttpAuthScheme, SecurityScheme},
    },
};
use utoipa_axum::router::OpenApiRouter;

use crate::{ErrorEntry, Format, Problem};

/// Iterates over the document's operations, each with its path and method.
pub fn operations(document: &mut OpenApi) -> impl Iterator<Item = (&str, Method, &mut Operation)> {
    document.paths.paths.iter_mut().flat_map(|(path, item)| {
        let slots = [
            (Method::GET, &mut item.get),
            (Method::POST, &mut item.post),
            (Method::PUT, &mut item.put),
            (Method::PATCH, &mut item.patch),
            (Method::DELETE, &mut item.delete),
        ];
        slots
            .into_iter()
            .filter_map(|(method, slot)| Some((path.as_str(), method, slot.as_mut()?)))
    })
}

const FOREIGN_PROTOCOL_EXTENSION: &str = "x-foreign-protocol";

/// Marks routes that implement another system's protocol. Such routes ignore unknown parameters,
/// and have their own format for errors.
pub fn mark_foreign_protocol(protocol: &str, mut routes: OpenApiRouter) -> OpenApiRouter {
    for (_, _, operation) in operations(routes.get_openapi_mut()) {
        operation
            .extensions
            .get_or_insert_default()
            .insert(FOREIGN_PROTOCOL_EXTENSION.into(), protocol.into());
    }
    routes
}

/// Whether [`mark_foreign_protocol`] has marked the operation.
pub(crate) fn is_foreign_protocol(operation: &Operation) -> bool {
    operation
        .extensions
        .as_ref()
        .is_some_and(|extensions| extensions.contains_key(FOREIGN_PROTOCOL_EXTENSION))
}

/// The schema of `T` with further optional string properties, each given as a name and a
/// description. [`crate::schema_with!`] uses this.
pub fn with_string_properties<T: PartialSchema>(properties: &[(&str, &str)]) -> RefOr<Schema> {
    let mut schema = T::schema();
    if let RefOr::T(Schema::Object(object)) = &mut schema {
        for (name, description) in properties {
            let property = ObjectBuilder::new()
                .schema_type(Type::String)
                .description(Some(*description));
            object
                .properties
                .insert((*name).to_owned(), property.into());
        }
    }
    schema
}

/// Merges the functions' documents into the document of the whole API. Each function's name becomes
/// the tag of its operations.
pub fn document(functions: Vec<(&str, OpenApi)>) -> OpenApi {
    let mut merged = base_document();
    for (name, mut function_document) in functions {
        for (_, _, operation) in operations(&mut function_document) {
            operation.tags = Some(vec![name.to_owned()]);
            let response = error_response(operation);
            operation
                .responses
                .responses
                .insert("default".into(), response.into());
        }
        merged.merge(function_document);
    }
    merged
}

/// A document without operations: the title, the security scheme and the shared schemas.
fn base_document() -> OpenApi {
    let components = ComponentsBuilder::new()
        .security_scheme(
            "token",
            SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)),
        )
        .schema_from::<Problem>()
        .schema_from::<ErrorEntry>()
        .schema_from::<Format>()
        .schema_from::<Name>()
        .schema_from::<Username>();
    let info = InfoBuilder::new()
        .title("Thingstead")
        .version(env!("CARGO_PKG_VERSION"))
        .description(Some(
            "Users, domains, memberships, things and their readings.",
        ))
        .license(Some(License::new(env!("CARGO_PKG_LICENSE"))));
    OpenApi::builder()
        .info(info)
        .components(Some(components.build()))
        .security(Some([SecurityRequirement::new("token", [""; 0])]))
        .build()
}

fn error_response(operation: &Operation) -> Response {
    if is_foreign_protocol(operation) {
        return Response::new("An error, in the format of this operation's protocol");
    }
    let problem = ContentBuilder::new()
        .schema(Some(Ref::from_schema_name(Problem::name())))
        .build();
    ResponseBuilder::new()
        .description("A refusal or a failure")
        .content("application/problem+json", problem)
        .build()
}

/// Declares a type that exists only to name a schema: the schema of `$base` with further optional
/// string properties.
#[macro_export]
macro_rules! schema_with {
    ($name:ident = $base:ident + $($property:literal: $description:expr),+) => {
        enum $name {}

        impl utoipa::PartialSchema for $name {
            fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
                $crate::openapi::with_string_properties::<$base>(&[$(($property, $description)),+])
            }
        }

        impl utoipa::ToSchema for $name {}
    };
}
