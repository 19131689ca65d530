-- Pauses or resumes the handler `handler_id`, or the outbox if that is NULL. It does not NOTIFY.
CREATE FUNCTION private.set_paused(handler_id integer, is_paused boolean) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
  IF handler_id IS NULL THEN
    UPDATE sidepost.service SET outbox_paused = is_paused;
  ELSE
    UPDATE sidepost.handlers SET paused = is_paused WHERE id = handler_id;
  END IF;
END $$;
