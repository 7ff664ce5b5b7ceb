//! The commands `profile`, `field` and `correction`.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use super::Shell;
use crate::support::*;

async fn with_thing_in_berlin() -> Shell {
    let shell = Shell::new(App::with_domain().await).await;
    let zone = json!({"timezone": "Europe/Berlin"});
    shell.patch("/v1/domains/acme", zone).await.is(200);
    shell
        .ok("thing create t1 -d acme --label kind:meter", &[])
        .await;
    shell
}

#[tokio::test]
async fn a_profile_is_put_from_a_file_listed_copied_and_deleted() {
    let shell = with_thing_in_berlin().await;
    let profile = json!({"labels": {"kind": "meter"}, "units": {"total": "kWh"}, "fields": {"total": {"decimals": 1}}});
    shell.file("p.json", format!("\u{feff}{profile}"));
    shell
        .ok(
            "profile put meter p.json -d acme",
            &["Saved the profile meter."],
        )
        .await;
    shell
        .ok(
            "profile list -d acme",
            &["meter kind=meter total=kWh total"],
        )
        .await;
    shell
        .ok(
            "field list t1 -d acme",
            &["field unit decimals total kWh 1"],
        )
        .await;

    shell.file(
        "copy.json",
        shell.ok("profile show meter -d acme", &[]).await,
    );
    shell.ok("profile put copy copy.json -d acme", &[]).await;
    shell
        .get("/v1/domains/acme/profiles/copy")
        .await
        .has(profile);
    shell.ok("profile delete meter -d acme", &["Deleted"]).await;
    shell
        .fails("profile show meter -d acme", &["no such profile"])
        .await;

    shell.file("bad.json", "{\n oops");
    shell
        .fails("profile put x bad.json -d acme", &["bad.json", "line 2"])
        .await;
    shell
        .fails("profile put x missing.json -d acme", &["cannot be read"])
        .await;
}

#[tokio::test]
async fn a_fields_settings_are_set_and_cleared_one_by_one() {
    let shell = with_thing_in_berlin().await;
    let set = "field set t1 power -d acme";
    let all = "--name 2024 --unit kW --decimals 2 --order -1 --hidden --counter meter --max-rate 0.5 \
               --interpolation step --hold 1h --expression -volts*amps";
    shell
        .ok(
            &format!("{set} {all}"),
            &["power 2024 kW 2 -1 true meter 0.5 step 1h -volts*amps"],
        )
        .await;
    shell
        .ok(
            &format!("{set} --decimals= --hidden=false --counter= --max-rate= --hold="),
            &[],
        )
        .await;
    let thing = shell
        .get(THING)
        .await
        .has(json!({"units": {"power": "kW"}}));
    let left = json!({"name": "2024", "order": -1, "hidden": false, "interpolation": "step", "expression": "-volts*amps"});
    assert_eq!(thing["fields"]["power"], left);

    shell.fails(set, &["give a setting"]).await;
    shell
        .fails(
            &format!("{set} --expression 1+"),
            &["fields.power.expression"],
        )
        .await;
    shell
        .fails(&format!("{set} --max-rate 1,500"), &["thousands separator"])
        .await;
    shell.ok("field clear t1 power -d acme", &[]).await;
    let fields = shell.get(&format!("{THING}/fields")).await;
    assert_eq!(fields["fields"], json!({}));
}

#[tokio::test]
async fn a_field_that_lacks_an_attribute_has_a_warning_until_the_attribute_is_a_number() {
    let shell = with_thing_in_berlin().await;
    let path = format!("{THING}/fields");
    let cost = json!({"fields": {"cost": {"expression": "total * attributes.price"}}});
    for patch in [cost, json!({"attributes": {"price": "30 cents"}})] {
        shell.patch(THING, patch).await.is(200);
        shell
            .get(&path)
            .await
            .warns("`cost` is not computed: the thing's attribute `price` is missing");
    }
    let price = json!({"attributes": {"price": 0.3}});
    shell.patch(THING, price).await.is(200);
    assert!(shell.get(&path).await["warnings"].is_null());
}

#[tokio::test]
async fn corrections_are_added_listed_and_removed_in_the_domains_time_zone() {
    let shell = with_thing_in_berlin().await;
    let replace =
        "correction replace-meter t1 total -d acme --at 2025-11-15T10:00 --old 5405 --new 1250.0";
    shell.ok(replace, &[]).await;
    shell.ok(replace, &[]).await;
    shell
        .fails(&format!("{replace}1"), &["remove that one first"])
        .await;
    let calibrate = "correction calibrate t1 temp -d acme --offset -0.4 --note ice --from";
    shell.ok(&format!("{calibrate} 2025-07-01"), &[]).await;
    shell.get(THING).await.has(json!({"corrections": [
        {"field": "total", "at": "2025-11-15T09:00:00Z", "old": 5405},
        {"field": "temp", "from": "2025-06-30T22:00:00Z", "offset": -0.4, "note": "ice"},
    ]}));
    let rows = "temp 2025-07-01T00:00:00+02:00 -0.4 ice total 2025-11-15T10:00:00+01:00 5405 1250";
    shell.ok("correction list t1 -d acme", &[rows]).await;
    shell
        .fails(
            &format!("{calibrate} 2025-10-26T02:30"),
            &[
                "clock change",
                "2025-10-26T02:30:00+02:00 or 2025-10-26T02:30:00+01:00",
            ],
        )
        .await;

    shell
        .fails(
            "correction remove t1 temp -d acme --at 2025-07-01",
            &["has no correction"],
        )
        .await;
    shell
        .ok(
            "correction remove t1 temp -d acme --from 2025-07-01T00:00:00+02:00",
            &[],
        )
        .await;
    shell
        .ok(
            "correction remove t1 total -d acme --at 2025-11-15T10:00",
            &[],
        )
        .await;
    assert!(shell.get(THING).await["corrections"].is_null());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_correction_that_someone_else_adds_meanwhile_is_kept() {
    let shell = with_thing_in_berlin().await;
    let rival = shell.operator.clone();
    let has_interfered = AtomicBool::new(false);
    *shell.interceptor.lock().unwrap() = Box::new(move |request| {
        if request.method() == "PATCH" && !has_interfered.swap(true, SeqCst) {
            let theirs = json!({"corrections": [{"field": "theirs", "from": NOW, "scale": 2}]});
            let runtime = tokio::runtime::Handle::current();
            tokio::task::block_in_place(|| runtime.block_on(rival.patch(THING, theirs))).is(200);
        }
        None
    });
    shell
        .ok(
            "correction calibrate t1 ours -d acme --from now --scale 3",
            &[],
        )
        .await;
    let both = json!({"corrections": [{"field": "theirs"}, {"field": "ours"}]});
    shell.get(THING).await.has(both);
}
