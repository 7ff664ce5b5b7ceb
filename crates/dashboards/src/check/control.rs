//! Checks what a `control` widget changes.

use serde_json::Value;
use series::Period;
use store::{Error, Result};

use super::{
    place::{MAX_TITLE_CHARS, check_text},
    properties::{name_of, set_in},
};
use crate::{Control, ControlInput};

pub fn check(control: &Control) -> Result<()> {
    let unused: &[&str] = match control.input {
        ControlInput::Switch => &["min", "max", "step"],
        ControlInput::Slider => &["on", "off"],
        ControlInput::Button => &["off", "min", "max", "step"],
    };
    let mut set = set_in(control).into_iter();
    if let Some(name) = set.find(|name| unused.contains(&name.as_str())) {
        let detail = format!("a {} does not use this", name_of(control.input));
        return Err(Error::invalid(&name, detail));
    }
    if control.state.is_empty() {
        let detail = "name the property of the desired state to change";
        return Err(Error::invalid("state", detail));
    }
    check_text("state", Some(&control.state), MAX_TITLE_CHARS)?;
    let on = control.on.as_ref().unwrap_or(&Value::Bool(true));
    let off = control.off.as_ref().unwrap_or(&Value::Bool(false));
    if control.input == ControlInput::Switch && on == off {
        return Err(Error::invalid("off", "this must differ from `on`"));
    }
    if control.min.unwrap_or(0.0) >= control.max.unwrap_or(100.0) {
        return Err(Error::invalid("max", "this must be above `min`"));
    }
    if control.step.is_some_and(|step| step <= 0.0) {
        return Err(Error::invalid("step", "this must be above 0"));
    }
    match control.timeout.as_deref().map(str::parse::<Period>) {
        Some(Err(why)) => Err(Error::invalid("timeout", why)),
        Some(Ok(timeout)) if timeout.seconds() == 0 => {
            Err(Error::invalid("timeout", "this must be longer than zero"))
        }
        _ => Ok(()),
    }
}
