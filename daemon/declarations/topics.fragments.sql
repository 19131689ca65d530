-- name: TopicSettingColumns
partitions, replication_factor, format, partitioner, id_header, type_header, id_conflict_policy
