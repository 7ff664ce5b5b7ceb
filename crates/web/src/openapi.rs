//! Helps to describe operations, and joins the functions' descriptions into one document.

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

/// Each operation with its path and method.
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

const FOREIGN: &str = "x-foreign-protocol";

/// Marks routes that follow another system's protocol: they ignore unknown parameters, and have errors of their own.
pub fn mark_foreign_protocol(protocol: &str, mut routes: OpenApiRouter) -> OpenApiRouter {
    for (_, _, operation) in operations(routes.get_openapi_mut()) {
        operation
            .extensions
            .get_or_insert_default()
            .insert(FOREIGN.into(), protocol.into());
    }
    routes
}

pub fn is_foreign_protocol(operation: &Operation) -> bool {
    operation
        .extensions
        .as_ref()
        .is_some_and(|extensions| extensions.contains_key(FOREIGN))
}

/// The schema of `T` with one more, optional, text property.
pub fn with_text<T: PartialSchema>(name: &str, description: &str) -> RefOr<Schema> {
    with_string_properties::<T>(&[(name, description)])
}

/// As [`with_text`], for several names with their descriptions.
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

/// The whole API, from each function's name and description, with what all operations share.
pub fn document(functions: Vec<(&str, OpenApi)>) -> OpenApi {
    let shared = ComponentsBuilder::new()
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
    let mut whole = OpenApi::builder()
        .info(info)
        .components(Some(shared.build()))
        .security(Some([SecurityRequirement::new("token", [""; 0])]))
        .build();
    let problem = ContentBuilder::new()
        .schema(Some(Ref::from_schema_name(Problem::name())))
        .build();
    let refusal = ResponseBuilder::new()
        .description("A refusal or a failure")
        .content("application/problem+json", problem);
    let refusal = refusal.build();
    for (name, mut part) in functions {
        for (_, _, operation) in operations(&mut part) {
            operation.tags = Some(vec![name.to_owned()]);
            let own = is_foreign_protocol(operation)
                .then(|| Response::new("A refusal or a failure, as that protocol has it"));
            operation.responses.responses.insert(
                "default".into(),
                own.unwrap_or_else(|| refusal.clone()).into(),
            );
        }
        whole.merge(part);
    }
    whole
}

/// Declares a name for the schema of a body that is an entity with more text properties.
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
