//! Questions at a terminal. In a script nothing is asked, and flags give the answers.

use std::io::{self, IsTerminal, Write};

use anyhow::Result;
use runtime::escape_for_terminal;

use crate::say;

/// Asks until `parse` accepts the answer. `None` if the answer is left empty, or there is no
/// terminal.
pub fn ask<T>(question: &str, parse: impl Fn(&str) -> Result<T, String>) -> Result<Option<T>> {
    if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        return Ok(None);
    }
    loop {
        write!(io::stdout(), "{} ", escape_for_terminal(question))?;
        io::stdout().flush()?;
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        if answer.trim().is_empty() {
            return Ok(None);
        }
        match parse(answer.trim()) {
            Ok(answer) => return Ok(Some(answer)),
            Err(why) => {
                say!("{why}");
            }
        }
    }
}

/// Asks a yes-or-no question. `None` if the user leaves it open, or there is no terminal.
pub fn yes_or_no(question: &str) -> Result<Option<bool>> {
    ask(
        &format!("{question} [y/n, or Enter to decide later]"),
        |answer| match answer.to_lowercase().as_str() {
            "y" | "yes" => Ok(true),
            "n" | "no" => Ok(false),
            _ => Err("Answer y or n.".to_owned()),
        },
    )
}
