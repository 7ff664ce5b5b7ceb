//! `thingstead user`: manages users.

use anyhow::Result;
use serde_json::{Value, json};
use store::Username;

use super::{Admin, member::report_left_behind, settings};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List all users
    List,
    /// Show a user, by default the owner of your token
    Show { username: Option<Username> },
    /// Create a user. `thingstead key create --user` then gives them a token
    Create(Settings),
    /// Change a user. An empty value clears a setting
    Update(Settings),
    /// Print a link for choosing a new password. It works once, within a day, and using it revokes
    /// the user's tokens
    Reset { username: Username },
    /// Remove attributes that another tool stored in the user's item
    RemoveExtra {
        username: Username,
        /// The attributes' names, as `show` lists them under `extra`
        #[arg(required = true)]
        names: Vec<String>,
    },
    /// Delete a user, with their tokens and memberships
    Delete { username: Username },
}

#[derive(clap::Args)]
pub struct Settings {
    /// The user's name in the API
    username: Username,
    /// The display name
    #[arg(long)]
    name: Option<String>,
    /// The email address
    #[arg(long)]
    email: Option<String>,
    /// Whether the user may do everything, in every domain
    #[arg(long, num_args = 0..=1, default_missing_value = "true")]
    operator: Option<bool>,
}

impl Settings {
    fn body(&self, username: Value) -> Value {
        settings([
            ("username", username),
            ("name", json!(self.name)),
            ("email", json!(self.email)),
            ("operator", json!(self.operator)),
        ])
    }
}

pub fn run(admin: &Admin, command: Command) -> Result<()> {
    match command {
        Command::List => admin.list("/v1/users", &["username", "name", "email", "operator"]),
        Command::Show { username: None } => admin.show("GET", "/v1/me", &Value::Null),
        Command::Show {
            username: Some(username),
        } => admin.show("GET", &format!("/v1/users/{username}"), &Value::Null),
        Command::Create(user) => admin.show("POST", "/v1/users", &user.body(json!(user.username))),
        Command::Update(user) => admin.change(
            &format!("/v1/users/{}", user.username),
            &user.body(Value::Null),
        ),
        Command::Reset { username } => {
            admin.print_link(&format!("/v1/users/{username}/reset-link"), &Value::Null)
        }
        Command::RemoveExtra { username, names } => {
            admin.remove_extra(&format!("/v1/users/{username}"), &names)
        }
        Command::Delete { username } => {
            let reply =
                admin
                    .client
                    .call("DELETE", &format!("/v1/users/{username}"), &Value::Null)?;
            eprintln!("Deleted the user {username}.");
            report_left_behind(admin, &reply);
            Ok(())
        }
    }
}
