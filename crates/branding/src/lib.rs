//! The name, colour and logo under which a domain or the installation appears.
