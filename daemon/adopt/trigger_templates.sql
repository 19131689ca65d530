-- Format strings for trigger_sql.cc. `sidepost adopt` prints them, so they contain no comments.
--
-- CreateTriggerTemplate:
--   The function is SECURITY DEFINER, so that the application's role needs no additional privileges.
-- DropTriggerTemplate:
--   CASCADE drops the triggers.
-- TrackMovesTemplate:
--   See row_move.fragments.sql. set_config() never returns NULL, so these triggers never call the function.
-- CreatePayloadReaderTemplate:
--   A large object is read with the privileges of the inserting role: Sidepost's role may have none on
--   it, or may be able to read objects that the application must not. Triggers fire in name order.

-- name: CopyRowBodyTemplate
BEGIN
  INSERT INTO "{schema}".outbox ({columns})
  SELECT {values};
{cleanup}  RETURN NULL;
END

-- name: CreateTriggerTemplate
CREATE OR REPLACE FUNCTION "{schema}".{function}() RETURNS trigger LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET datestyle = ISO AS {body};
REVOKE ALL ON FUNCTION "{schema}".{function}() FROM PUBLIC;

CREATE OR REPLACE TRIGGER "{schema}_adopt" AFTER INSERT ON {table} FOR EACH ROW
{condition}EXECUTE FUNCTION "{schema}".{function}();

-- name: DropTriggerTemplate
DROP FUNCTION IF EXISTS "{schema}".{function}() CASCADE;

-- name: TrackMovesTemplate
CREATE OR REPLACE TRIGGER "{schema}_adopt_update" BEFORE UPDATE ON {table} FOR EACH ROW
WHEN (set_config(@kMoveSetting@, @kUpdatingState@, true) IS NULL)
EXECUTE FUNCTION "{schema}".{function}();

CREATE OR REPLACE TRIGGER "{schema}_adopt_delete" AFTER DELETE ON {table} FOR EACH ROW
WHEN (set_config(@kMoveSetting@,
  CASE current_setting(@kMoveSetting@, true)
    WHEN @kUpdatingState@
    THEN @kMovedState@ ELSE '' END, true) IS NULL)
EXECUTE FUNCTION "{schema}".{function}();

CREATE OR REPLACE TRIGGER "{schema}_adopt_insert" BEFORE INSERT ON {table} FOR EACH STATEMENT
WHEN (set_config(@kMoveSetting@, '', true) IS NULL)
EXECUTE FUNCTION "{schema}".{function}();

-- name: PeekMoveConditionTemplate
WHEN (@kIsNotMoved@)

-- name: TakeMoveConditionTemplate
WHEN (CASE WHEN @kIsNotMoved@ THEN true
      ELSE set_config(@kMoveSetting@, '', true) IS NULL END)

-- name: ReadPayloadBodyTemplate
BEGIN
  PERFORM set_config('sidepost_adopt.payload_' || pg_trigger_depth(),
                     concat(lo_get({object_id})), true);
  RETURN NULL;
END

-- name: ClearPayloadTemplate
PERFORM set_config('sidepost_adopt.payload_' || pg_trigger_depth(), '', true);

-- name: CreatePayloadReaderTemplate
CREATE OR REPLACE FUNCTION "{schema}".{function}_lo() RETURNS trigger LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp SET bytea_output = hex AS {body};

CREATE OR REPLACE TRIGGER "{schema}_0_adopt" AFTER INSERT ON {table} FOR EACH ROW
{condition}EXECUTE FUNCTION "{schema}".{function}_lo();

-- name: DropPayloadReaderTemplate
DROP FUNCTION IF EXISTS "{schema}".{function}_lo() CASCADE;
