//! Reads template.yaml. Tags such as `!Ref` and `!Sub` are removed, which leaves their arguments as
//! plain values.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use serde_json::Value;

use super::fixtures::repository;

/// A DynamoDB permission: the action without `dynamodb:`, and the table or index without the table
/// prefix.
pub type Grant = (String, String);

/// API Gateway's name for the route that takes every request that no other route matches.
pub const DEFAULT_ROUTE: &str = "$default";

/// The parsed template.
pub static TEMPLATE: LazyLock<Value> = LazyLock::new(|| {
    let mut text = std::fs::read_to_string(repository("template.yaml")).unwrap();
    for tag in [
        "!Ref", "!Sub", "!If", "!Not", "!And", "!Or", "!Equals", "!GetAtt",
    ] {
        text = text.replace(tag, "");
    }
    serde_saphyr::from_str(&text).unwrap()
});

/// The resources of one CloudFormation type.
pub fn resources(kind: &str) -> impl Iterator<Item = &'static Value> {
    TEMPLATE["Resources"]
        .as_object()
        .unwrap()
        .values()
        .filter(move |resource| resource["Type"] == kind)
}

/// Each function's properties, by the name of its binary.
pub fn functions() -> BTreeMap<&'static str, &'static Value> {
    let mut functions = BTreeMap::new();
    for function in resources("AWS::Serverless::Function") {
        let binary = function["Metadata"]["BuildProperties"]["Binary"]
            .as_str()
            .unwrap();
        functions.insert(binary, &function["Properties"]);
    }
    functions
}

/// The path of each `HttpApi` event with the name of its function. The path of the default route is
/// `$default`.
pub fn routes() -> Vec<(&'static str, &'static str)> {
    let mut routes = Vec::new();
    for (function, properties) in functions() {
        let events = properties["Events"].as_object().unwrap().values();
        for event in events.filter(|event| event["Type"] == "HttpApi") {
            let path = event["Properties"]["Path"].as_str();
            if path.is_some() {
                assert_eq!(event["Properties"]["Method"], "ANY", "{path:?}");
            }
            routes.push((path.unwrap_or(DEFAULT_ROUTE), function));
        }
    }
    routes
}

/// The items of a property that may be missing, a single value or a list.
pub fn each(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(list) => list,
        single => std::slice::from_ref(single),
    }
}

/// The DynamoDB permissions that the template gives a function.
pub fn grants(function: &str) -> &'static BTreeSet<Grant> {
    static GRANTS: LazyLock<BTreeMap<&str, BTreeSet<Grant>>> = LazyLock::new(|| {
        functions()
            .into_iter()
            .map(|(name, function)| (name, read_grants(function)))
            .collect()
    });
    &GRANTS[function]
}

fn read_grants(function: &Value) -> BTreeSet<Grant> {
    let mut grants = BTreeSet::new();
    for policy in each(&function["Policies"]) {
        // A string is a reference to a managed policy in the template.
        let document =
            policy.as_str().map_or(
                policy,
                |name| &TEMPLATE["Resources"][name]["Properties"]["PolicyDocument"],
            );
        for statement in document["Statement"]
            .as_array()
            .expect("only policies that the template spells out can be checked")
        {
            assert_eq!(statement["Effect"], "Allow");
            for action in each(&statement["Action"]) {
                for resource in each(&statement["Resource"]) {
                    let action = action.as_str().unwrap().strip_prefix("dynamodb:").unwrap();
                    let (_, resource) = resource
                        .as_str()
                        .unwrap()
                        .split_once(":table/${TablePrefix}")
                        .unwrap();
                    grants.insert((action.to_owned(), resource.to_owned()));
                }
            }
        }
    }
    grants
}
