//! The data of a dashboard's widgets.
