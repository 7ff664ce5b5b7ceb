//! `thingstead usage`.

use super::Shell;
use crate::{support::*, usage::report_october};

#[tokio::test]
async fn usage_prints_a_table_or_csv() {
    let shell = Shell::new(App::with_domain().await).await;
    report_october(&shell, THING, 48).await;
    let table = [
        "acme",
        "48",
        "2025-10 is counted in full",
        "leaves out queries",
    ];
    shell.ok("usage --month 2025-10", &table).await;
    let so_far = ["counted up to 2025-11-20T00:00:00Z"];
    shell.ok("usage --domain acme", &so_far).await;
    let csv = [
        "domain,name,month,things,reporting_things,readings,",
        ",1,1,48,",
    ];
    shell.ok("usage --month 2025-10 --csv", &csv).await;
    shell.fails("usage --month october", &["2026-11"]).await;
}
