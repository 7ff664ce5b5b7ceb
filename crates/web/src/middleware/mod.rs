//! The two layers of middleware. [`request`] wraps each function's routes, and [`server`] wraps the
//! whole server, which may combine several functions.

pub(crate) mod request;
pub(crate) mod server;
