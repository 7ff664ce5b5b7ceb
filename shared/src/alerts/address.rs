//! Which mail addresses SMTP can carry.

use email_address::EmailAddress;

use crate::{Error, Result};

/// Applies the mail library's own test to an address that is being set. One that is already stored blocks nothing.
pub(crate) fn check_new_address(email: Option<&str>) -> Result<()> {
    let is_valid = |(user, host)| {
        EmailAddress::is_valid_local_part(user)
            && idna::domain_to_ascii(host).is_ok_and(|host| EmailAddress::is_valid_domain(&host))
    };
    if email.is_some_and(|email| !email.rsplit_once('@').is_some_and(is_valid)) {
        return Err(Error::invalid("email", "this is not an address like name@example.com"));
    }
    Ok(())
}
