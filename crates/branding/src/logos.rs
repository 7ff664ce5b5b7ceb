//! Stores and reads the images of logos.
//!
//! A domain's logo is in that domain's partition of the records table, so the domain's purge
//! deletes it. Its id is `DOMAIN.RANDOM`. The installation's logo has only the random part.

use shared::{access::AnonymousAccess, models::Domain};
use store::{
    Error, Key, Name, ReadConsistency, Result, Stored, Write, bytes, get_bytes, random_hex,
    records::DOMAIN_ID, schema::Table, text,
};

use crate::Image;

const PATH_PREFIX: &str = "/v1/logos/";
/// No domain can have this name.
const INSTALLATION_PARTITION: &str = "$installation";
const IMAGE: &str = "image";
const RANDOM_BYTES: usize = 16;

/// The place where a new logo goes, if a change brings one.
pub(crate) struct LogoSlot {
    id: String,
    /// Empty for the installation.
    domain_id: String,
}

impl LogoSlot {
    pub fn for_installation() -> Self {
        Self {
            id: random_hex::<RANDOM_BYTES>(),
            domain_id: String::new(),
        }
    }

    pub fn for_domain(domain: &Stored<Domain>) -> Self {
        Self {
            id: format!("{}.{}", domain.value.domain, random_hex::<RANDOM_BYTES>()),
            domain_id: domain.id().to_owned(),
        }
    }

    pub fn path(&self) -> String {
        format!("{PATH_PREFIX}{}", self.id)
    }

    pub fn put(&self, image: Image) -> Result<Write> {
        let key = key(&self.id).ok_or_else(|| Error::storage("a new logo has an invalid id"))?;
        let mut item = key.to_item();
        item.insert(IMAGE.into(), bytes(image.bytes));
        item.insert(DOMAIN_ID.into(), text(&self.domain_id));
        Ok(Write::put(Table::Records, item))
    }

    /// The write that deletes the logo at `path`. `None` if that logo has another owner, which can
    /// happen if a script has copied one domain's item to make another.
    pub fn delete_previous(&self, path: &str) -> Option<Write> {
        let previous = key(path.strip_prefix(PATH_PREFIX)?)?;
        (previous.partition == key(&self.id)?.partition).then(|| Write::delete(previous))
    }
}

/// `None` if no logo can have this id.
fn key(id: &str) -> Option<Key> {
    let (partition, random) = match id.rsplit_once('.') {
        Some((domain, random)) => (domain.parse::<Name>().ok()?.to_string(), random),
        None => (INSTALLATION_PARTITION.to_owned(), id),
    };
    let is_valid =
        random.len() == 2 * RANDOM_BYTES && random.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_valid.then(|| Key::new(Table::Records, &partition, &format!("logo#{random}")))
}

/// Reads a logo. Its id cannot be guessed, so this needs no token.
pub async fn get_logo(anonymous: &AnonymousAccess, id: &str) -> Result<Image> {
    let key = key(id).ok_or(Error::NotFound("logo"))?;
    let found = anonymous
        .store()
        .get_many(vec![key], ReadConsistency::Consistent)
        .await?;
    let stored = found.values().find_map(|item| get_bytes(item, IMAGE));
    stored
        .and_then(|stored| Image::recognize(stored.to_vec()))
        .ok_or(Error::NotFound("logo"))
}
