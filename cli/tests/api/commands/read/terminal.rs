//! Control characters in a device's text are escaped on a terminal, and unchanged in files and
//! pipes.

use std::process::{Command, Stdio};

use super::Shell;
use crate::support::*;

/// Sets the window's title, clears the screen by a C1 control, and reverses the direction of the
/// text.
const ESCAPES: &str = "a\u{1b}]0;title\u{7}\u{9b}2J\u{202e}z";

fn is_harmless(text: &str) -> bool {
    !text.contains(['\u{1b}', '\u{7}', '\u{9b}', '\u{202e}'])
}

/// What the command shows on a pseudo-terminal, which util-linux's `script` provides.
async fn on_terminal(shell: &Shell, line: &str) -> String {
    let mut command = Command::new("script");
    command
        .args(["-qec", &format!("\"$PROGRAM\" {line}"), "/dev/null"])
        .stdin(Stdio::null());
    command.envs([
        ("PROGRAM", env!("CARGO_BIN_EXE_thingstead")),
        ("SHELL", "/bin/sh"),
    ]);
    command.envs([
        ("THINGSTEAD_URL", &shell.url),
        ("THINGSTEAD_TOKEN", &shell.token),
    ]);
    let output = tokio::task::spawn_blocking(move || command.output().unwrap())
        .await
        .unwrap();
    let shown = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success(), "{line}: {shown:?}");
    shown
}

#[tokio::test]
async fn data_is_escaped_on_a_terminal_and_exact_in_a_pipe() {
    let shell = Shell::new(App::with_domain().await).await;
    shell
        .post(
            "/v1/domains/acme/things",
            json!({"thing": "t1", "attributes": {"note": ESCAPES}}),
        )
        .await
        .is(201);
    shell.post(METRICS, json!({"note": ESCAPES})).await.is(200);
    for line in [
        "export -d acme",
        "export -d acme --format ndjson",
        "export -d acme -t t1 --format ndjson",
        "query -d acme --json",
        "thing show -d acme t1 --json",
        "thing list -d acme --json",
    ] {
        let shown = on_terminal(&shell, line).await;
        assert!(
            is_harmless(&shown) && shown.contains(r"\u{9b}2J\u{202e}z"),
            "{line}: {shown:?}"
        );
        assert!(
            shell.ok(line, &[]).await.contains("\u{9b}2J\u{202e}z"),
            "{line}"
        );
    }
    assert!(shell.ok("export -d acme", &[]).await.contains(ESCAPES));
}

#[tokio::test]
async fn an_error_that_quotes_a_file_is_escaped() {
    let shell = Shell::new(App::new().await).await;
    shell.file(
        "damaged",
        format!(
            "{}\n{}\n",
            json!({"thingstead_backup": 3}),
            json!({ESCAPES: 1})
        ),
    );
    let output = shell.run("restore damaged").await;
    let stderr = output.stderr;
    assert!(
        !output.succeeded && is_harmless(&stderr) && stderr.contains(r"a\u{1b}]0;title"),
        "{stderr:?}"
    );
}

/// The log is the process's standard error, so the test runs itself again to write to it.
#[test]
fn an_event_of_the_log_is_escaped_and_on_one_line() {
    const IS_CHILD: &str = "LOG_AN_EVENT";
    if std::env::var_os(IS_CHILD).is_some() {
        runtime::logs::init();
        let error = format!("{ESCAPES}\nERROR a forged line");
        tracing::error!(%error, "a job failed");
        return;
    }
    let mut again = Command::new(std::env::current_exe().unwrap());
    again.args([
        "an_event_of_the_log_is_escaped_and_on_one_line",
        "--nocapture",
    ]);
    again.envs([(IS_CHILD, "1"), ("THINGSTEAD_LOG", "info")]);
    let log = String::from_utf8(again.output().unwrap().stderr).unwrap();
    let escaped = r"a job failed error=a\u{1b}]0;title\u{7}\u{9b}2J\u{202e}z\nERROR a forged line";
    assert!(
        log.lines().count() == 1 && log.ends_with(&format!("{escaped}\n")),
        "{log:?}"
    );
}
