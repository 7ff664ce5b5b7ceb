//! What takes several requests: other protocols, joining, signing in, and a key that outlives its time in the table.

use super::{moves::*, truth::*, *};

type Outcome = Result<(), String>;

fn require(holds: bool, what: &str, reply: &Reply) -> Outcome {
    holds
        .then_some(())
        .ok_or_else(|| format!("{what}: got {} {}", reply.status, reply.text()))
}

impl Run {
    pub(super) async fn scene(&mut self, fresh: u64) -> Outcome {
        let Some(name) = self.random.choice(self.truth.keys().copied()) else {
            return Ok(());
        };
        let index = self.random.usize(..USERS.len());
        match self.random.u8(..20) {
            0 => self.replace_user(index).await,
            1..4 => self.join(name, index).await,
            4..6 => self.outlive(name).await,
            _ => self.speak_foreign(name, fresh).await,
        }
    }

    async fn ask(
        &mut self,
        client: &Client,
        method: &'static str,
        path: &str,
        body: Value,
    ) -> (Reply, bool) {
        let (reply, _, is_repeat) = self
            .insist(client, &Move::new(method, path.into(), body, 0))
            .await;
        (reply, is_repeat)
    }

    async fn as_operator(
        &mut self,
        method: &'static str,
        path: &str,
        body: Value,
    ) -> Result<Reply, String> {
        let (reply, is_repeat) = self
            .ask(&self.app.operator.clone(), method, path, body)
            .await;
        require(
            reply.status < 300 || (is_repeat && [404, 409].contains(&reply.status)),
            path,
            &reply,
        )
        .map(|()| reply)
    }

    async fn speak_foreign(&mut self, name: &'static str, fresh: u64) -> Outcome {
        let domain = &self.truth[name];
        let Some((thing, one)) = self
            .random
            .choice(&domain.things)
            .map(|(name, one)| (*name, one))
        else {
            return Ok(());
        };
        // A key ignores the domain and the thing that a request names.
        let fits = |who: &Who| match who {
            Who::Key { domain: id, thing } => {
                *id == domain.id && thing.is_none_or(|id| id == one.id)
            }
            _ => true,
        };
        let (who, client) = self
            .random
            .choice(Vec::from_iter(
                self.callers.iter().filter(|(who, _)| fits(who)),
            ))
            .unwrap()
            .clone();
        let may = |need| who.refusal(&self.truth, (name, thing), need).is_none();
        let may_write = may(Need(2, true)) && !one.disabled;
        let may_read = may(Need(0, false));
        let second =
            self.app.now().as_second() / 3_600 * 3_600 - 3_600 * self.random.i64(8..56) + 1_800;
        let (path, body) = match who {
            Who::Key { thing: Some(_), .. } => (
                format!("/api/v1/{}/telemetry", client.token.as_ref().unwrap()),
                json!({"ts": second * 1_000, "values": {"m.x": fresh}}),
            ),
            _ => (
                format!("/api/v2/write?bucket={name}&precision=s"),
                json!(format!("m,thing={thing} x={fresh} {second}")),
            ),
        };
        let (reply, _) = self.ask(&client, "POST", &path, body).await;
        require(
            if may_write {
                reply.status < 300
            } else {
                (400..500).contains(&reply.status)
            },
            &path,
            &reply,
        )?;
        let rows = &mut self
            .truth
            .get_mut(name)
            .unwrap()
            .things
            .get_mut(thing)
            .unwrap()
            .rows;
        if may_write {
            rows.entry(second).or_default().insert("m.x", fresh);
        }
        if matches!(who, Who::Key { thing: Some(_), .. }) {
            return Ok(());
        }
        let points = Vec::from_iter(
            rows.iter()
                .filter_map(|(second, fields)| Some(json!([second, fields.get("m.x")?]))),
        );
        let query = format!("/query?db={name}&epoch=s&q=SELECT+x+FROM+m+WHERE+thing%3D'{thing}'");
        let (reply, _) = self.ask(&client, "GET", &query, Value::Null).await;
        let result = &reply["results"][0];
        let expected = if may_read { points } else { Vec::new() };
        let found = result["series"][0]["values"]
            .as_array()
            .cloned()
            .unwrap_or_default();
        let is_answered = reply.status == 200 && result["error"].is_null();
        require(
            found == expected && is_answered == may_read,
            &format!("{who:?} {query}: {expected:?}"),
            &reply,
        )
    }

    async fn join(&mut self, name: &'static str, index: usize) -> Outcome {
        let user = USERS[index];
        let client = self.callers[index + 1].1.clone();
        let role = self.random.usize(..4);
        if self.truth[name].members.contains_key(user) {
            return Ok(());
        }
        let path = format!("/v1/domains/{name}/invitations");
        let link = json!({"link": self.as_operator("POST", &path, json!({"role": ROLES[role]})).await?["link"]});
        let (reply, is_repeat) = self
            .ask(&client, "POST", "/v1/invitations/accept", link.clone())
            .await;
        require(
            reply.status == 201 || (is_repeat && reply.status == 404),
            "joining",
            &reply,
        )?;
        self.truth.get_mut(name).unwrap().members.insert(user, role);
        let other = self.callers[(index + 1) % USERS.len() + 1].1.clone();
        let (reply, _) = self
            .ask(&other, "POST", "/v1/invitations/accept", link)
            .await;
        self.advance(5);
        require(reply.status == 404, "an invitation that is used", &reply)
    }

    /// The new user of that name inherits nothing.
    async fn replace_user(&mut self, index: usize) -> Outcome {
        let username = USERS[index];
        let path = format!("/v1/users/{}", USERS[index]);
        self.as_operator("DELETE", &path, Value::Null).await?;
        self.truth
            .values_mut()
            .for_each(|domain| _ = domain.members.remove(username));
        self.callers
            .push((Who::Revoked, self.callers[index + 1].1.clone()));
        let root = self.app.operator.clone();
        let new = json!({"username": username});
        for minute in 0.. {
            self.advance(60);
            self.run_worker().await;
            let (reply, is_repeat) = self.ask(&root, "POST", "/v1/users", new.clone()).await;
            if reply.status == 201 || (is_repeat && reply["code"] == "exists") {
                break;
            }
            require(
                reply["code"] == "being_deleted" && minute < 60,
                "making the user again",
                &reply,
            )?;
        }
        let mut issued = self
            .as_operator("POST", &format!("{path}/tokens"), json!({}))
            .await?;
        // Seldom, since a password takes long to hash.
        if self.random.u8(..10) == 0 {
            let own = root.with_token(issued["token"].as_str().unwrap());
            let password = "correct horse";
            self.ask(
                &own,
                "PUT",
                &format!("{path}/password"),
                json!({"password": password}),
            )
            .await;
            let credentials = json!({"username": username, "password": password});
            (issued, _) = self
                .ask(&root.without_token(), "POST", "/v1/sessions", credentials)
                .await;
            require(issued.status == 201, "signing in", &issued)?;
        }
        self.callers[index + 1].1 = root.with_token(issued["token"].as_str().unwrap());
        self.advance(5);
        Ok(())
    }

    /// No TTL is ever carried out here.
    async fn outlive(&mut self, name: &str) -> Outcome {
        let path = format!("/v1/domains/{name}");
        let issued = self
            .as_operator(
                "POST",
                &format!("{path}/keys"),
                json!({"role": "viewer", "expires_in": "10s"}),
            )
            .await?;
        let client = self.app.with_token(issued["token"].as_str().unwrap());
        for (seconds, status) in [(9, 200), (1, 401)] {
            self.advance(seconds);
            let (reply, _) = self.ask(&client, "GET", &path, Value::Null).await;
            require(reply.status == status, "a key at its end", &reply)?;
        }
        Ok(())
    }
}
