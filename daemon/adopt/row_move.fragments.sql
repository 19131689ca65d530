-- An UPDATE that moves a row to another partition fires AFTER INSERT triggers. Unlike a trigger's
-- function, its WHEN condition is evaluated as each row changes, and only a move evaluates those of
-- BEFORE UPDATE, AFTER DELETE for the same row version, and AFTER INSERT in succession. They pass
-- their state in a transaction-local setting for each trigger depth. Another trigger may cancel an
-- update halfway, so the state names its statement, and an INSERT statement clears it.

-- name: MoveSetting
pg_catalog.concat('sidepost_adopt.{function}_', md5('{schema}'), pg_trigger_depth())

-- name: MovedState
pg_catalog.concat('moved ', date_part('epoch', statement_timestamp()))

-- name: UpdatingState
pg_catalog.concat(OLD.tableoid, OLD.ctid, date_part('epoch', statement_timestamp()))

-- name: IsNotMoved
current_setting(@kMoveSetting@, true) IS DISTINCT FROM @kMovedState@
