-- name: SelectPendingDeadLetters
-- The oldest Arg1.
WITH @kMatchingDeadLetters@
SELECT ARRAY(SELECT id FROM matching WHERE @kIsPendingDeadLetter@ ORDER BY sort_key LIMIT @kArg1@)
  AS dead_letter_ids

-- name: DiscardDeadLetters
SELECT private.discard_dead_letters($1)
