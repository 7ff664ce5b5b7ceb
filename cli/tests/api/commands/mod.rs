//! The client commands. The tests run the real program against an installation on loopback.

mod admin;
mod aliases;
mod backup;
mod corrected_values;
#[cfg(unix)]
mod doctor;
mod field_settings;
mod foreign;
mod import;
mod managing;
mod read;
mod scopes;
mod transfers;
mod usage;

use std::sync::{Arc, Mutex};

use axum::{
    extract::Request,
    http::StatusCode,
    middleware::{Next, from_fn},
    response::IntoResponse,
};

use crate::{serve::program, support::*};

/// Sees each HTTP request first, and can return a status to reply with instead of the server.
type Interceptor = Arc<Mutex<Box<dyn FnMut(&Request) -> Option<StatusCode> + Send>>>;

/// Runs the program's commands in a temporary folder, against an [`App`] that listens on loopback.
pub struct Shell {
    app: App,
    url: String,
    token: String,
    folder: tempfile::TempDir,
    interceptor: Interceptor,
}

struct CommandOutput {
    succeeded: bool,
    stdout: String,
    stderr: String,
}

impl std::ops::Deref for Shell {
    type Target = App;

    fn deref(&self) -> &App {
        &self.app
    }
}

#[tokio::test]
async fn commands_do_not_depend_on_how_api_gateway_treats_text() {
    let mut app = App::with_domain().await;
    app.operator.router = gateway::router(&app);
    let shell = Shell::new(app).await;
    shell.file(
        "rooms.csv",
        b"timestamp,room\n2025-11-01T00:00:00Z,K\xfcche\n",
    );
    shell
        .ok(
            "import rooms.csv --domain acme --thing t1 --encoding windows-1252",
            &[],
        )
        .await;
    shell.ok("export --domain acme", &["Küche"]).await;
    shell
        .ok("thing create t2 --domain acme --label mark:\u{fffd}", &[])
        .await;
    shell
        .get("/v1/domains/acme/things/t2")
        .await
        .has(json!({"labels": {"mark": "\u{fffd}"}}));
}

impl Shell {
    async fn new(app: App) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let interceptor = Interceptor::new(Mutex::new(Box::new(|_| None)));
        let url = format!("http://{}", listener.local_addr().unwrap());
        let inner = interceptor.clone();
        let router = app
            .router
            .clone()
            .layer(from_fn(move |request: Request, next: Next| {
                let status = inner.lock().unwrap()(&request);
                async move {
                    let Some(status) = status else {
                        return next.run(request).await;
                    };
                    axum::body::to_bytes(request.into_body(), usize::MAX)
                        .await
                        .unwrap();
                    status.into_response()
                }
            }));
        tokio::spawn(async { axum::serve(listener, router).await });
        Self {
            url,
            token: app.token.clone().unwrap(),
            app,
            folder: tempfile::tempdir().unwrap(),
            interceptor,
        }
    }

    /// Intercepts writes of readings. `answer` receives each write's number, from 0, and can return
    /// a status to reply with instead of the server.
    fn on_write(&self, mut answer: impl FnMut(usize) -> Option<u16> + Send + 'static) {
        let mut writes = 0..;
        *self.interceptor.lock().unwrap() = Box::new(move |request| {
            let is_write = request.method() == "POST" && request.uri().path().ends_with("/metrics");
            is_write.then(|| answer(writes.next()?)?.try_into().ok())?
        });
    }

    /// Writes a file in the commands' folder.
    fn file(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::write(self.folder.path().join(name), bytes).unwrap();
    }

    /// Runs a command line, which is split at spaces.
    async fn run(&self, line: &str) -> CommandOutput {
        let mut command = program(&Vec::from_iter(line.split(' ')));
        command.envs([
            ("THINGSTEAD_URL", &self.url),
            ("THINGSTEAD_TOKEN", &self.token),
        ]);
        command
            .current_dir(self.folder.path())
            .env("HOME", self.folder.path());
        let output = tokio::task::spawn_blocking(move || command.output().unwrap())
            .await
            .unwrap();
        CommandOutput {
            succeeded: output.status.success(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    /// Asserts that a command succeeds and prints each of `parts`, on either stream and with any
    /// spacing. Returns the standard output.
    async fn ok(&self, line: &str, parts: &[&str]) -> String {
        let CommandOutput {
            succeeded,
            stdout,
            stderr,
        } = self.run(line).await;
        let squeezed =
            Vec::from_iter(stdout.split_whitespace().chain(stderr.split_whitespace())).join(" ");
        assert!(
            succeeded && parts.iter().all(|part| squeezed.contains(part)),
            "{line}: {parts:?} in\n{stdout:.3000}{stderr}"
        );
        stdout
    }

    /// Asserts that a command fails, and that its standard error contains each of `parts`.
    async fn fails(&self, line: &str, parts: &[&str]) {
        let CommandOutput {
            succeeded,
            stdout,
            stderr,
        } = self.run(line).await;
        assert!(
            !succeeded && parts.iter().all(|part| stderr.contains(part)),
            "{line}: {parts:?} in\n{stdout}{stderr}"
        );
    }

    /// The first bucket of an aggregate query for the thing `t1`.
    async fn figures(&self, query: &str) -> Value {
        self.get(&format!("{METRICS}/aggregate?{query}"))
            .await
            .is(200)
            .items()[0]
            .clone()
    }
}

#[tokio::test]
async fn every_command_has_help_and_completions() {
    let shell = Shell::new(App::new().await).await;
    shell
        .ok("completions bash", &["--date-order", "revoke"])
        .await;
    shell.ok("completions fish", &["backup"]).await;
    shell.ok("thing create --help", &["--from", "--url"]).await;
    shell
        .ok(
            "estimate --things 2 --interval 1ms",
            &["hot partition", "on-demand provisioned"],
        )
        .await;
    shell
        .fails("estimate --things 2 --interval 0s", &["more than 0"])
        .await;
}
