-- name: ReadDeclarations
-- settings_text changes whenever a topic's settings do.
SELECT ARRAY(SELECT DISTINCT unnest(topics) FROM sidepost.handlers ORDER BY 1) AS handler_topics,
       ARRAY(SELECT t FROM sidepost.topics t ORDER BY name)::text AS settings_text
