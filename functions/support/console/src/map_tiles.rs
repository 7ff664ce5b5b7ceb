//! The operator's choice of a tile server, from which the console's maps load their background.

const OPENSTREETMAP_ORIGIN: &str = "https://tile.openstreetmap.org";
const OPENSTREETMAP_URL: &str = "https://tile.openstreetmap.org/{z}/{x}/{y}.png";
const OPENSTREETMAP_CREDIT: &str = "© OpenStreetMap contributors";
const OPENSTREETMAP_CREDIT_URL: &str = "https://www.openstreetmap.org/copyright";
const PLACEHOLDERS: [&str; 3] = ["{z}", "{x}", "{y}"];
/// What a path and a query may have besides letters and digits. The template's `MapTiles` parameter
/// allows the same characters.
const PUNCTUATION: &str = "._~/?&=%@:,+-";

/// A validated tile server, with the credit that its maps must show.
#[derive(Debug, Clone)]
pub struct MapTiles {
    url: String,
    origin: String,
    attribution: String,
}

impl MapTiles {
    /// `setting` is `openstreetmap`, or a URL with `{z}`, `{x}` and `{y}`. An empty setting means
    /// that maps have no tiles.
    pub fn parse(setting: &str, attribution: &str) -> Result<Option<Self>, String> {
        let url = match setting {
            "" => return Ok(None),
            "openstreetmap" => OPENSTREETMAP_URL,
            url => url,
        };
        let origin = origin_of(url)?;
        check_path(&url[origin.len()..])?;
        Ok(Some(Self {
            url: url.into(),
            origin: origin.to_ascii_lowercase(),
            attribution: attribution.into(),
        }))
    }

    /// Reads `THINGSTEAD_MAP_TILES` and `THINGSTEAD_MAP_ATTRIBUTION`.
    pub fn from_env() -> Result<Option<Self>, String> {
        let variable = |name: &str| std::env::var(name).unwrap_or_default();
        Self::parse(
            &variable("THINGSTEAD_MAP_TILES"),
            &variable("THINGSTEAD_MAP_ATTRIBUTION"),
        )
    }

    /// The scheme, host and port, which are safe to put in a content security policy.
    pub(crate) fn origin(&self) -> &str {
        &self.origin
    }

    /// The `meta` elements from which the console's script reads these settings.
    pub(crate) fn meta_elements(&self) -> String {
        let mut html = format!(
            r#"<meta name="map-tiles" content="{}" />"#,
            escape(&self.url)
        );
        // OpenStreetMap's licence requires this credit, so the operator's text cannot replace it.
        if self.origin == OPENSTREETMAP_ORIGIN {
            html += &format!(
                r#"<meta name="map-attribution" content="{OPENSTREETMAP_CREDIT}" data-href="{OPENSTREETMAP_CREDIT_URL}" />"#
            );
        }
        if !self.attribution.is_empty() {
            let text = escape(&self.attribution);
            html += &format!(r#"<meta name="map-attribution" content="{text}" />"#);
        }
        html
    }
}

/// The start of `url`, up to its path.
fn origin_of(url: &str) -> Result<&str, String> {
    let Some(rest) = url.strip_prefix("https://").or(url.strip_prefix("http://")) else {
        return Err(
            "write `openstreetmap`, or a URL such as https://tiles.example.com/{z}/{x}/{y}.png"
                .into(),
        );
    };
    let authority = rest.split('/').next().unwrap_or_default();
    let (host, port) = authority.split_once(':').unwrap_or((authority, "443"));
    let is_host_character =
        |character: char| character.is_ascii_alphanumeric() || ".-".contains(character);
    let is_port = port.bytes().all(|byte| byte.is_ascii_digit()) && port.parse::<u16>().is_ok();
    if host.is_empty() || !host.chars().all(is_host_character) || !is_port {
        return Err(
            "the URL must name one host, with an optional port, and no user, password or placeholder such as {s}".into(),
        );
    }
    Ok(&url[..url.len() - rest.len() + authority.len()])
}

fn check_path(path: &str) -> Result<(), String> {
    let mut literal = path.to_owned();
    for placeholder in PLACEHOLDERS {
        if !path.contains(placeholder) {
            return Err(format!("the URL's path lacks {placeholder}"));
        }
        literal = literal.replace(placeholder, "0");
    }
    let is_allowed =
        |character: char| character.is_ascii_alphanumeric() || PUNCTUATION.contains(character);
    match literal.chars().find(|&character| !is_allowed(character)) {
        Some('{' | '}') => Err("the URL's only placeholders are {z}, {x} and {y}".into()),
        Some(character) => Err(format!("percent-encode the URL's {character:?}")),
        None => Ok(()),
    }
}

/// Makes text safe within an attribute in double quotes.
fn escape(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('"', "&quot;")
        .replace('<', "&lt;")
}
