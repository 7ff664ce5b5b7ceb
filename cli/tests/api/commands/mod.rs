//! The client commands: the real program, against an installation on loopback.

mod admin;
mod backup;
#[cfg(unix)]
mod doctor;
mod foreign;
mod import;
mod read;

use std::sync::{Arc, Mutex};

use axum::{
    extract::Request,
    http::StatusCode,
    middleware::{Next, from_fn},
    response::IntoResponse,
};

use crate::{serve::program, support::*};

type Gate = Arc<Mutex<Box<dyn FnMut(&Request) -> Option<StatusCode> + Send>>>;

pub struct Shell {
    app: App,
    url: String,
    token: String,
    folder: tempfile::TempDir,
    gate: Gate,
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
        .ok("import rooms.csv --domain acme --thing t1", &[])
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
        let key_auth = Gate::new(Mutex::new(Box::new(|_| None)));
        let url = format!("http://{}", listener.local_addr().unwrap());
        let inner = key_auth.clone();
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
            gate: key_auth,
        }
    }

    /// `answer` is given the number of each write of readings, and may answer it with a status in the server's place.
    fn on_write(&self, mut answer: impl FnMut(usize) -> Option<u16> + Send + 'static) {
        let mut writes = 0..;
        *self.gate.lock().unwrap() = Box::new(move |request| {
            let is_write = request.method() == "POST" && request.uri().path().ends_with("/metrics");
            is_write.then(|| answer(writes.next()?)?.try_into().ok())?
        });
    }

    fn file(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::write(self.folder.path().join(name), bytes).unwrap();
    }

    /// Whether it succeeded, and what it printed and complained.
    async fn run(&self, line: &str) -> (bool, String, String) {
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
        (
            output.status.success(),
            String::from_utf8(output.stdout).unwrap(),
            String::from_utf8(output.stderr).unwrap(),
        )
    }

    /// Its output, which has each of `parts` whatever the spacing.
    async fn ok(&self, line: &str, parts: &[&str]) -> String {
        let (succeeded, printed, complained) = self.run(line).await;
        let squeezed = Vec::from_iter(
            printed
                .split_whitespace()
                .chain(complained.split_whitespace()),
        )
        .join(" ");
        assert!(
            succeeded && parts.iter().all(|part| squeezed.contains(part)),
            "{line}: {parts:?} in\n{printed:.3000}{complained}"
        );
        printed
    }

    async fn fails(&self, line: &str, parts: &[&str]) {
        let (succeeded, printed, complained) = self.run(line).await;
        assert!(
            !succeeded && parts.iter().all(|part| complained.contains(part)),
            "{line}: {parts:?} in\n{printed}{complained}"
        );
    }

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
