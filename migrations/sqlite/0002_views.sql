-- What the dashboard needs.
SELECT 1;
