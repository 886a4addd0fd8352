-- name: isolate
SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY

-- name: tune
-- Compiling a plan of many partitions takes longer than running it.
SET LOCAL jit = off

-- name: export
SELECT pg_export_snapshot()

-- name: import
SET TRANSACTION SNAPSHOT {}
