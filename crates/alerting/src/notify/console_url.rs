//! Builds the links from messages to the console.

use std::str::FromStr;

use url::Url;

use crate::notice::Notice;

/// Leaves room for a message's text, even on Discord.
const MAX_BYTES: usize = 200;

/// The address at which people open the console. It ends with a slash.
#[derive(Debug, Clone)]
pub struct ConsoleUrl(String);

impl FromStr for ConsoleUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_plain = |url: &Url| {
            matches!(url.scheme(), "http" | "https")
                && url.as_str().len() <= MAX_BYTES
                && !url.as_str().contains(['@', '?', '#'])
        };
        let url = Url::parse(text).ok().filter(is_plain).ok_or(
            "write an address such as https://iot.example.com, in up to 200 bytes and with no user, query or fragment",
        )?;
        Ok(Self(format!("{}/", url.as_str().trim_end_matches('/'))))
    }
}

impl ConsoleUrl {
    /// The link to the alert of a single notice, and otherwise to the domain's alerts. Names have
    /// no character that a URL must escape.
    pub(super) fn link(&self, domain: &str, notices: &[Notice]) -> String {
        let page = format!("{}#/d/{domain}/alerts", self.0);
        if let [notice] = notices
            && let Ok(alert) = notice.alert()
        {
            return format!("{page}?thing={}&id={}", alert.thing, alert.id);
        }
        page
    }
}
