//! Scenarios of several requests: using the adapters, joining by invitation, replacing a user, and
//! letting a key expire.

use super::{
    expected::{Caller, Permission, ROLES},
    requests::{Request, USERS},
    run::{Outcome, Run},
};
use crate::support::*;

/// Fails with a description of `reply` unless `condition` holds.
fn require(condition: bool, what: &str, reply: &Reply) -> Outcome {
    condition
        .then_some(())
        .ok_or_else(|| format!("{what}: got {} {}", reply.status, reply.text()))
}

impl Run {
    /// Runs a random scenario. `unique` is a number that no earlier step has used.
    pub(super) async fn random_scenario(&mut self, unique: u64) -> Outcome {
        let Some(name) = self.random.choice(self.model.keys().copied()) else {
            return Ok(());
        };
        let index = self.random.usize(..USERS.len());
        match self.random.u8(..20) {
            0 => self.replace_user(index).await,
            1..4 => self.join_by_invitation(name, index).await,
            4..6 => self.expire_key(name).await,
            _ => self.write_and_query_through_adapters(name, unique).await,
        }
    }

    /// Returns the reply, and whether the request was retried after a 503.
    async fn send_json(
        &mut self,
        client: &Client,
        method: &'static str,
        path: &str,
        body: Value,
    ) -> (Reply, bool) {
        let request = Request::new(method, path.into(), body, 0);
        let response = self.send_with_retry(client, &request).await;
        (response.reply, response.was_retried)
    }

    /// Sends a request that must succeed. A retry may find that the first attempt made the change.
    async fn as_operator(
        &mut self,
        method: &'static str,
        path: &str,
        body: Value,
    ) -> Result<Reply, String> {
        let (reply, was_retried) = self
            .send_json(&self.app.operator.clone(), method, path, body)
            .await;
        require(
            reply.status < 300 || (was_retried && [404, 409].contains(&reply.status)),
            path,
            &reply,
        )
        .map(|()| reply)
    }

    /// Writes a value through the ThingsBoard or the InfluxDB adapter. Unless the caller is a
    /// thing's key, reads the values back with InfluxQL.
    async fn write_and_query_through_adapters(
        &mut self,
        name: &'static str,
        unique: u64,
    ) -> Outcome {
        let domain = &self.model[name];
        let Some((thing_name, thing)) = self
            .random
            .choice(&domain.things)
            .map(|(name, thing)| (*name, thing))
        else {
            return Ok(());
        };
        // The adapters use a key's own domain and thing, whatever the request names, so leave out
        // the keys of other domains and things.
        let is_for_this_thing = |caller: &Caller| match caller {
            Caller::Key {
                domain: id,
                thing: thing_id,
            } => *id == domain.id && thing_id.is_none_or(|id| id == thing.id),
            _ => true,
        };
        let (caller, client) = self
            .random
            .choice(Vec::from_iter(
                self.callers
                    .iter()
                    .filter(|(caller, _)| is_for_this_thing(caller)),
            ))
            .unwrap()
            .clone();
        let is_allowed = |permission| {
            caller
                .refusal(&self.model, name, thing_name, permission)
                .is_none()
        };
        let may_write = is_allowed(Permission::EDIT.or_own_key()) && !thing.disabled;
        let may_read = is_allowed(Permission::VIEW);
        let second =
            self.app.now().as_second() / 3_600 * 3_600 - 3_600 * self.random.i64(8..56) + 1_800;
        let (path, body) = match caller {
            Caller::Key { thing: Some(_), .. } => (
                format!("/api/v1/{}/telemetry", client.token.as_ref().unwrap()),
                json!({"ts": second * 1_000, "values": {"m.x": unique}}),
            ),
            _ => (
                format!("/api/v2/write?bucket={name}&precision=s"),
                json!(format!("m,thing={thing_name} x={unique} {second}")),
            ),
        };
        let (reply, _) = self.send_json(&client, "POST", &path, body).await;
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
            .model
            .get_mut(name)
            .unwrap()
            .things
            .get_mut(thing_name)
            .unwrap()
            .rows;
        if may_write {
            rows.entry(second).or_default().insert("m.x", unique);
        }
        if matches!(caller, Caller::Key { thing: Some(_), .. }) {
            return Ok(());
        }
        let points = Vec::from_iter(
            rows.iter()
                .filter_map(|(second, fields)| Some(json!([second, fields.get("m.x")?]))),
        );
        let query =
            format!("/query?db={name}&epoch=s&q=SELECT+x+FROM+m+WHERE+thing%3D'{thing_name}'");
        let (reply, _) = self.send_json(&client, "GET", &query, Value::Null).await;
        let result = &reply["results"][0];
        let expected = if may_read { points } else { Vec::new() };
        let found = result["series"][0]["values"]
            .as_array()
            .cloned()
            .unwrap_or_default();
        let is_answered = reply.status == 200 && result["error"].is_null();
        require(
            found == expected && is_answered == may_read,
            &format!("{caller:?} {query}: {expected:?}"),
            &reply,
        )
    }

    /// A user accepts an invitation, after which a second user must not be able to.
    async fn join_by_invitation(&mut self, name: &'static str, index: usize) -> Outcome {
        let user = USERS[index];
        let client = self.callers[index + 1].1.clone();
        let role = self.random.usize(..4);
        if self.model[name].members.contains_key(user) {
            return Ok(());
        }
        let path = format!("/v1/domains/{name}/invitations");
        let invitation = self
            .as_operator("POST", &path, json!({"role": ROLES[role]}))
            .await?;
        let link = json!({"link": invitation["link"]});
        let (reply, was_retried) = self
            .send_json(&client, "POST", "/v1/invitations/accept", link.clone())
            .await;
        require(
            reply.status == 201 || (was_retried && reply.status == 404),
            "joining",
            &reply,
        )?;
        self.model.get_mut(name).unwrap().members.insert(user, role);
        let other = self.callers[(index + 1) % USERS.len() + 1].1.clone();
        let (reply, _) = self
            .send_json(&other, "POST", "/v1/invitations/accept", link)
            .await;
        self.advance(5);
        require(reply.status == 404, "reusing an invitation", &reply)
    }

    /// Deletes a user and creates another with the same name, who must inherit nothing.
    async fn replace_user(&mut self, index: usize) -> Outcome {
        let username = USERS[index];
        let path = format!("/v1/users/{}", USERS[index]);
        self.as_operator("DELETE", &path, Value::Null).await?;
        for domain in self.model.values_mut() {
            domain.members.remove(username);
        }
        self.callers
            .push((Caller::Revoked, self.callers[index + 1].1.clone()));
        let operator = self.app.operator.clone();
        let new = json!({"username": username});
        for minute in 0.. {
            self.advance(60);
            self.run_worker().await;
            let (reply, was_retried) = self
                .send_json(&operator, "POST", "/v1/users", new.clone())
                .await;
            if reply.status == 201 || (was_retried && reply["code"] == "exists") {
                break;
            }
            require(
                reply["code"] == "being_deleted" && minute < 60,
                "creating the user again",
                &reply,
            )?;
        }
        let mut issued = self
            .as_operator("POST", &format!("{path}/tokens"), json!({}))
            .await?;
        // Signing in is tested rarely, because hashing a password is slow.
        if self.random.u8(..10) == 0 {
            let user_client = operator.with_token(issued["token"].as_str().unwrap());
            let password = "correct horse";
            self.send_json(
                &user_client,
                "PUT",
                &format!("{path}/password"),
                json!({"password": password}),
            )
            .await;
            let credentials = json!({"username": username, "password": password});
            (issued, _) = self
                .send_json(
                    &operator.without_token(),
                    "POST",
                    "/v1/sessions",
                    credentials,
                )
                .await;
            require(issued.status == 201, "signing in", &issued)?;
        }
        self.callers[index + 1].1 = operator.with_token(issued["token"].as_str().unwrap());
        self.advance(5);
        Ok(())
    }

    /// A key must stop working when it expires, although TTL has not deleted its item.
    async fn expire_key(&mut self, name: &str) -> Outcome {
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
            let (reply, _) = self.send_json(&client, "GET", &path, Value::Null).await;
            require(reply.status == status, "a key around its expiry", &reply)?;
        }
        Ok(())
    }
}
