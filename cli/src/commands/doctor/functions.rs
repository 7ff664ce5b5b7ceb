//! One check for each HTTP function. Together they set up the domain that the later checks use.

use serde_json::{Value, json};

use super::{
    api::Api,
    failure::{Failure, Kind, Outcome},
    readings, worker,
};

fn expect(condition: bool, cause: &str) -> Outcome<()> {
    if condition {
        Ok(())
    } else {
        Err(Failure::unexpected(cause))
    }
}

pub fn metrics(api: Api) -> Outcome {
    let health = api.get("metrics", "/health")?.json;
    expect(
        health["name"] == "thingstead",
        "/health is not answered by Thingstead",
    )?;
    Ok(format!(
        "the function answers, and is version {}",
        health["version"].as_str().unwrap_or("unknown")
    ))
}

pub fn console(api: Api) -> Outcome {
    expect(
        api.get("console", "/")?.text.contains("/assets/"),
        "the page at / is not the console",
    )?;
    expect(
        api.get("console", "/openapi.json")?.json["paths"].is_object(),
        "/openapi.json is no API document",
    )?;
    Ok("the function serves the console and /openapi.json".into())
}

pub fn users(api: Api) -> Outcome {
    let identity = api.get("users", "/v1/me")?.json;
    expect(
        identity["operator"].is_boolean(),
        "/v1/me does not say whose token this is",
    )?;
    if identity["operator"] == false {
        let advice =
            "Only an operator can create a domain: use the token that `thingstead init` prints.";
        return Err(Failure::new(
            Kind::Status(403),
            "the token is not an operator's",
            advice,
        ));
    }
    Ok(format!(
        "the token is that of the operator {}",
        identity["username"].as_str().unwrap_or_default()
    ))
}

pub fn domains(api: Api) -> Outcome {
    let settings = json!({"domain": api.domain, "name": "Temporary domain of thingstead doctor"});
    let created = api
        .send_json("domains", "POST", "/v1/domains", &settings)?
        .json;
    expect(
        created["domain"] == api.domain,
        "the reply does not hold the new domain",
    )?;
    Ok(format!("the function created the domain {}", api.domain))
}

pub fn memberships(api: Api) -> Outcome {
    let members = api.get("memberships", &api.path("/memberships"))?.json;
    expect(
        members["items"][0]["role"] == "admin",
        "the new domain's admin is not listed",
    )?;
    Ok("the function lists the domain's admin".into())
}

/// Returns the key of the first thing, which [`readings::write_and_read`] writes to.
pub fn things(api: Api) -> Outcome<String> {
    let things = Value::from_iter(
        readings::THINGS
            .iter()
            .chain(&worker::THINGS)
            .map(|name| json!({"thing": name})),
    );
    let created = api
        .send_json("things", "POST", &api.path("/things?keys=true"), &things)?
        .json;
    let key = created["items"][0]["token"].as_str();
    key.map(str::to_owned)
        .ok_or_else(|| Failure::unexpected("the new things have no keys"))
}

pub fn alerts(api: Api) -> Outcome {
    for (name, rule) in worker::rules() {
        let stored = api
            .send_json("alerts", "PUT", &api.path(&format!("/rules/{name}")), &rule)?
            .json;
        expect(
            stored["name"] == name,
            "the reply does not hold the new rule",
        )?;
    }
    Ok("the function stored rules, which notify nobody".into())
}

pub fn adapters(api: Api) -> Outcome {
    let answer = api
        .get(
            "adapters",
            &format!("/query?db={}&q=SHOW%20MEASUREMENTS", api.domain),
        )?
        .json;
    let result = &answer["results"][0];
    if let Some(error) = result["error"].as_str() {
        let advice = "Read the adapters function's log: a permission may be missing.";
        return Err(Failure::new(
            Kind::WrongResult,
            format!("an InfluxQL query failed: {error}"),
            advice,
        ));
    }
    expect(result.is_object(), "an InfluxQL query has no result")?;
    Ok("the function answers an InfluxQL query".into())
}

pub fn portal(api: Api) -> Outcome {
    let path = api.path("/dashboards/doctor");
    let dashboard = json!({"widgets": [{"id": "things", "kind": "status"}]});
    let stored = api.send_json("portal", "PUT", &path, &dashboard)?.json;
    expect(
        stored["name"] == "doctor",
        "the reply does not hold the new dashboard",
    )?;
    let widget = api.get("portal", &format!("{path}/widgets/things"))?.json;
    expect(widget["items"].is_array(), "a widget has no items")?;
    Ok("the function stored a dashboard, and ran its widget".into())
}

pub fn delete_domain(api: Api) -> Outcome {
    let domain = api.domain;
    match api.delete("domains", &api.path("")) {
        Ok(_) => Ok(format!(
            "{domain} is deleted, and the worker's tick purges its data"
        )),
        Err(failure) if failure.kind == Kind::Status(404) => {
            Ok(format!("there is no domain {domain}"))
        }
        Err(failure) => Err(failure.with_advice(&format!(
            "Delete it later: thingstead domain delete {domain}"
        ))),
    }
}
