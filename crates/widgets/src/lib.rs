//! Runs the queries of a dashboard's widgets, with the caller's scope.
