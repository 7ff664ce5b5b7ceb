//! The name, colour and logo under which a domain or the installation appears.
//!
//! A domain's brand is a property of its item, which every request reads. So the item holds only
//! the logo's path, and the image is a record of its own.

mod change;
mod domains;
mod image;
mod installation;
mod logos;

pub use self::{
    domains::{create_domain, effective, for_domain, new_domain, update_domain},
    image::{Image, data_url},
    installation::{get_default, set_default},
    logos::get_logo,
};
