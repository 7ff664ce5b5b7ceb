//! The brand on the command line, and in backups.

use super::two_installations;
use crate::{brand::logos::PNG, support::*};

#[tokio::test]
async fn a_brand_that_is_set_by_flags_is_restored_with_its_logo() {
    let (source, target) = two_installations().await;
    source.file("logo.png", PNG);
    source.file("logo.svg", "<svg/>");
    let update = "domain update acme --brand-name Homes --brand-color #aa3300 --brand-logo";
    source
        .fails(&format!("{update} logo.svg"), &["convert it to PNG"])
        .await;
    source
        .ok(&format!("{update} logo.png"), &["/v1/logos/acme."])
        .await;

    source.back_up_to(&target, "b").await;
    target.ok("restore b --domain copy", &[]).await;
    let brand = target.get("/v1/domains/copy/brand").await;
    let brand = brand.has(json!({"name": "Homes", "color": "#aa3300"}));
    assert_eq!(target.get(brand["logo"].as_str().unwrap()).await.bytes, PNG);

    target.ok("domain update copy --brand-logo=", &[]).await;
    let domain = target.get("/v1/domains/copy").await;
    domain.has(json!({"brand": {"name": "Homes", "logo": null}}));

    source
        .ok("brand set --name Meters --logo logo.png", &[])
        .await;
    source.ok("brand set --color #123456 --name=", &[]).await;
    let shown = source.ok("brand show", &["#123456", "/v1/logos/"]).await;
    assert!(!shown.contains("Meters"));
}
