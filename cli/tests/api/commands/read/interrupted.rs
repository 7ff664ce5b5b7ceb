//! A command that a signal ends leaves no temporary file.

use std::{
    fs,
    io::Write,
    os::unix::{fs::PermissionsExt, process::ExitStatusExt},
    process::{Child, Command, Stdio},
    sync::Arc,
};

use axum::http::StatusCode;
use tokio::sync::Notify;

use super::Shell;
use crate::{serve::program, support::*};

fn start(shell: &Shell, line: &str) -> Child {
    let mut command = program(&Vec::from_iter(line.split(' ')));
    command.envs([
        ("THINGSTEAD_URL", &shell.url),
        ("THINGSTEAD_TOKEN", &shell.token),
    ]);
    command
        .current_dir(shell.folder.path())
        .env("TMPDIR", shell.folder.path());
    command.stdin(Stdio::piped()).spawn().unwrap()
}

fn end(mut child: Child, signal: i32) {
    // `wait` closes standard input, which must not be what ends the command.
    let _input = child.stdin.take();
    assert!(
        Command::new("sh")
            .args(["-c", &format!("kill -{signal} {}", child.id())])
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(child.wait().unwrap().signal(), Some(signal));
}

fn files(shell: &Shell) -> Vec<String> {
    let entries = fs::read_dir(shell.folder.path()).unwrap();
    entries
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect()
}

#[tokio::test]
async fn a_backup_or_an_export_leaves_nothing_and_spares_the_earlier_file() {
    let shell = Shell::new(App::with_domain().await).await;
    shell.post(METRICS, json!({"v": 1})).await.is(200);
    shell.ok("backup acme.gz -d acme", &["Saved"]).await;
    let path = shell.folder.path().join("acme.gz");
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let earlier = fs::read(&path).unwrap();

    for (line, signal) in [
        ("backup acme.gz -d acme --force", 15),
        ("backup new.gz -d acme", 9),
        ("export -d acme", 15),
    ] {
        let is_waiting = Arc::new(Notify::new());
        let notify = is_waiting.clone();
        *shell.interceptor.lock().unwrap() = Box::new(move |request| {
            request.uri().path().ends_with("/metrics").then(|| {
                notify.notify_one();
                StatusCode::SERVICE_UNAVAILABLE
            })
        });
        let child = start(&shell, line);
        is_waiting.notified().await;
        end(child, signal);
        assert_eq!(files(&shell), ["acme.gz"], "{line}");
    }
    assert_eq!(fs::read(&path).unwrap(), earlier);
}

#[tokio::test]
async fn an_import_from_a_pipe_leaves_no_copy() {
    let shell = Shell::new(App::with_domain().await).await;
    let mut child = start(&shell, "import - -d acme -t t1");
    let mut input = child.stdin.take().unwrap();
    // The data is larger than a pipe's buffer, so the command has started its temporary copy when
    // this write returns.
    let write = move || {
        input
            .write_all("2025-11-20T10:00:00Z,1\n".repeat(50_000).as_bytes())
            .map(|()| input)
    };
    let _open = tokio::task::spawn_blocking(write).await.unwrap().unwrap();
    end(child, 15);
    assert_eq!(files(&shell), [""; 0]);
}
