-- name: lookups
SELECT id, guid, name FROM guid_lookups
