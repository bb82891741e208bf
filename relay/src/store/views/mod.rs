//! Queries that serve the dashboard's views.
