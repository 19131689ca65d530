-- name: SetCausationFromToken
SELECT private.set_causation_from_token($1)
