-- name: SessionMarkerKey
-- The second key of the shared advisory lock that identifies a backend as Sidepost's. It is no
-- table's OID.
1
