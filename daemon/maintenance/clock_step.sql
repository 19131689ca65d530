-- name: RepairClockStep
SELECT private.repair_clock_step($1) AS clock_step
