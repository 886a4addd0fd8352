-- name: begin
SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY;
-- Compiling a plan of many partitions takes longer than running it.
SET LOCAL jit = off

-- name: lookups
SELECT id, guid, name FROM guid_lookups
