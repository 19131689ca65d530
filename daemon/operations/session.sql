-- name: ForceIndexPlans
-- Unlike the data path's pinned generic plans, these statements are planned with their parameter
-- values, so constant folding removes the conditions of unset filter fields.
SET LOCAL enable_seqscan = off;
SET LOCAL enable_bitmapscan = off;
SET LOCAL enable_hashjoin = off;
SET LOCAL enable_mergejoin = off;
SET LOCAL enable_memoize = off;
