//! The flags that give a member, an invitation or a key a scope.

use super::Shell;
use crate::support::*;

#[tokio::test]
async fn members_invitations_and_keys_take_a_scope() {
    let shell = Shell::new(App::with_domain().await).await;
    shell.user("ada").await;
    let flags = "-d acme --role viewer --scope-label shop:s1 --scope-label shop:s2 \
                 --scope-thing van --scope-from 2025-06-01";
    let scope = json!({"labels": {"shop": ["s1", "s2"]}, "things": ["van"], "from": "2025-06-01T00:00:00Z"});
    for (command, list) in [
        ("member set ada", "memberships"),
        ("member invite", "invitations"),
        ("key create", "keys"),
    ] {
        shell.ok(&format!("{command} {flags}"), &[]).await;
        let listed = shell.all(&format!("/v1/domains/acme/{list}")).await;
        assert_eq!(listed[0]["scope"], scope);
    }
    shell.ok("key list -d acme", &["s2"]).await;
    shell
        .ok("member set ada -d acme --role editor", &["van"])
        .await;
    shell
        .fails(
            "member set ada -d acme --role admin",
            &["cannot have a scope"],
        )
        .await;
    shell
        .fails(
            &format!("member set ada {flags} --no-scope"),
            &["cannot be used with"],
        )
        .await;
    shell
        .fails(
            "key create --user ada --scope-thing van",
            &["only a domain's key"],
        )
        .await;
    shell
        .ok("member set ada -d acme --role admin --no-scope", &["admin"])
        .await;
}
