-- name: ReadHolderProgress
-- lowest_unsent is NULL if the stored cursor has passed every entry, or the outbox is paused.
SELECT (SELECT min(position) FROM unnest(private.get_unsettled_positions()) range,
          LATERAL (SELECT position FROM sidepost.outbox_log
                   WHERE position >= lower(range)
                     AND position < coalesce(upper(range), 9223372036854775807)
                   ORDER BY position LIMIT 1) lowest
        WHERE NOT outbox_paused) AS lowest_unsent,
       (SELECT max(position) FROM sidepost.outbox_log) AS highest_position
FROM sidepost.service

-- name: CheckLeaseVacancy
SELECT NOT EXISTS (SELECT FROM sidepost.leases
                   WHERE name = @kRelayLeaseName@ AND expires_at > clock_timestamp()) AS is_vacant
