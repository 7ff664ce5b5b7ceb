//! The commands that manage domains, users and things.

use super::Shell;
use crate::support::*;

#[tokio::test]
async fn a_customer_is_set_up_changed_and_removed() {
    let shell = Shell::new(App::new().await).await;
    shell
        .ok(
            "user create ada --email ada@example.com",
            &["ada@example.com"],
        )
        .await;
    shell
        .ok(
            "domain create acme --timezone Europe/Berlin --retention 90d",
            &["90d"],
        )
        .await;
    shell
        .ok("member add ada --domain acme --role editor", &[])
        .await;
    shell
        .ok("member list -d acme", &["ada editor admin admin"])
        .await;
    shell
        .ok(
            "thing create t1 t2 -d acme --label kind:pump --location -33.9,18.4",
            &["t2 kind=pump"],
        )
        .await;
    shell
        .ok(
            "thing update t1 -d acme --label kind: --disabled",
            &["disabled true", "lat=-33.9"],
        )
        .await;
    assert!(
        !shell
            .ok("thing list -d acme --label kind:pump", &["t2"])
            .await
            .contains("t1")
    );
    shell
        .ok(
            "domain update acme --retention=",
            &["max_units_per_minute 200000"],
        )
        .await;
    shell
        .get("/v1/domains/acme")
        .await
        .has(json!({"retention": null, "timezone": "Europe/Berlin"}));

    let ada = shell.with_token(
        shell
            .ok("key create --user ada --name laptop", &[])
            .await
            .trim(),
    );
    ada.get("/v1/domains/acme").await.is(200);
    let keys: Value =
        serde_json::from_str(&shell.ok("key list --user ada --json", &["laptop"]).await).unwrap();
    shell
        .ok(
            &format!("key revoke {} --user ada", keys[0]["id"].as_str().unwrap()),
            &[],
        )
        .await;
    shell.advance(5);
    ada.get("/v1/domains/acme").await.is(401);
    shell.fails("key create -d acme", &["--role"]).await;
    shell
        .fails("member remove admin -d acme", &["admin", "409"])
        .await;
    shell.fails("domain delete acme", &["--yes"]).await;
    for line in [
        "thing delete t1 -d acme --yes",
        "member remove ada -d acme",
        "user delete ada",
        "domain delete acme --yes",
    ] {
        shell.ok(line, &[]).await;
    }
    assert_eq!(shell.ok("domain list --json", &[]).await, "[]\n");
}

#[tokio::test]
async fn sixty_things_and_their_keys_take_one_command() {
    let shell = Shell::new(App::with_domain().await).await;
    let rows =
        String::from_iter((1..=60).map(|n| format!("{n:03};Kühler {n};52,5;13,4;Nord;°C\r\n")));
    let file = |last: &str| {
        shell.file(
            "things.csv",
            format!("\u{feff}Thing;Name;Lat;Lon;site;units.t\r\n{rows}{last}"),
        )
    };
    let create = "thing create --domain acme --from things.csv --keys";
    for (last, cause) in [
        ("no good", "valid name"),
        ("007", "line 8"),
        ("x;;95;0", "`lat`"),
        ("x;;north", "column 3"),
    ] {
        file(last);
        shell.fails(create, &["line 62", cause]).await;
    }
    assert!(shell.items("things").await.is_empty());
    file("");
    let keys = shell.ok(create, &["thing,token 001,"]).await;
    let (thing, token) = keys.lines().nth(60).unwrap().split_once(',').unwrap();
    shell
        .with_token(token)
        .post(&METRICS.replace("t1", thing), json!({"t": 4}))
        .await
        .is(200);
    let expected = json!({"name": "Kühler 60", "labels": {"site": "Nord"}, "units": {"t": "°C"}, "location": {"lat": 52.5, "lon": 13.4}});
    shell.get("/v1/domains/acme/things/060").await.has(expected);
}

#[tokio::test]
async fn a_retention_that_removes_readings_or_is_under_a_day_needs_confirmation() {
    let shell = Shell::new(App::with_domain().await).await;
    shell
        .ok("thing create own -d acme --retention forever", &[])
        .await;
    for thing in ["t1", "own"] {
        let days = readings("2025-10-01T00:00:00Z", 86_400, 50, |n| json!({"v": n}));
        shell
            .post(&METRICS.replace("t1", thing), days)
            .await
            .is(200);
    }
    for line in [
        "domain create new --retention 6m",
        "thing create t2 -d acme --retention 6m",
    ] {
        shell.fails(line, &["6 minutes", "6mo", "--yes"]).await;
        shell.ok(&format!("{line} --yes"), &["6m"]).await;
    }
    shell.ok("domain update acme --retention 6mo", &[]).await;
    shell
        .fails(
            "domain update acme --retention 30d",
            &["21 readings of 1 thing", "--retention=6mo", "--yes"],
        )
        .await;
    shell
        .fails(
            "thing update own -d acme --retention 6m",
            &["6mo", "50 readings"],
        )
        .await;
    shell
        .get("/v1/domains/acme")
        .await
        .has(json!({"retention": "6mo"}));

    shell
        .ok(
            "domain update acme --retention 6m --yes",
            &["50 readings of 1 thing"],
        )
        .await;
    shell.advance(5);
    assert!(shell.all(METRICS).await.is_empty());
    shell
        .fails(
            "thing update own -d acme --retention=",
            &["Keeping only 6m", "--retention=forever"],
        )
        .await;
    shell.ok("domain update acme --retention=6mo", &[]).await;
    shell.advance(5);
    assert_eq!(shell.all(METRICS).await.len(), 50);
}
