-- A block's stacks become a sorted list, and a dictionary holds frames and calls instead of a whole call tree.
-- A server then rewrites the rows of each dictionary that has is_old, and deletes that.
SET LOCAL statement_timeout = 0;
SET LOCAL lock_timeout = 0;

-- Servers of 0.1.0 may be running. This outwaits their upkeep and their rollups. The tables then follow in the
-- order in which their queries and uploads take them, so that nothing deadlocks.
SELECT pg_advisory_xact_lock(x'464b0003'::integer, 0);
SELECT pg_advisory_xact_lock(x'464b0002'::integer, 0);

-- In a block each statement has a text of its own. Citus would otherwise send its workers this whole file for each.
DO $$ BEGIN
    -- The pages of the members' stacks.
    ALTER TABLE blocks ADD pages bytea;

    -- The renames also stop those servers: their uploads here, and below their rollups, upkeep, queries and readiness.
    ALTER TABLE service_heads RENAME node_count TO link_count;
    ALTER TABLE service_heads RENAME next_shelf TO next_series_group;
    ALTER TABLE service_heads ALTER link_count SET DEFAULT 0;
    ALTER TABLE service_heads DROP growth_day;
    ALTER TABLE service_heads DROP growth_bytes;
    ALTER TABLE dictionary_chunks RENAME first_node TO first_link;
    ALTER TABLE dictionary_chunks RENAME end_node TO end_link;
    ALTER TABLE dictionaries ADD is_old boolean NOT NULL DEFAULT true;
    ALTER TABLE dictionaries ALTER is_old SET DEFAULT false;
    ALTER TABLE inbox ADD pages bytea;
    ALTER TABLE retention RENAME published_at TO moved_at;
    ALTER TABLE write_probe RENAME written_at TO probed_at;

    -- The pages are not compressed as a whole, so a query can read a part of them. Citus cannot pass this on to the
    -- shards that exist. There Postgres tries to compress them, and gives up, since each is compressed already.
    SET LOCAL citus.enable_ddl_propagation = off;
    ALTER TABLE blocks ALTER pages SET STORAGE EXTERNAL;
    ALTER TABLE inbox ALTER pages SET STORAGE EXTERNAL;
    SET LOCAL citus.enable_ddl_propagation = on;
END $$;

UPDATE service_heads SET generation = 0, generation_closes_at = 0, link_count = 0;

-- The days on which a service had so many distinct stacks that its rollups may be thinned.
CREATE TABLE diverse_days (
    service_id integer NOT NULL,
    day bigint NOT NULL,
    CONSTRAINT diverse_days_pkey PRIMARY KEY (service_id, day)
);

-- The daily blocks of cohorts are now summed on, into blocks of two days. They are counted as they are
-- rewritten: reading them here would let one damaged page stop the migration.
INSERT INTO pending_rollups
    (service_id, tier, owner_id, starts_at, ends_at, first_run, block_count, byte_count, due_at, ready_at)
SELECT DISTINCT service_id, 3, cohort_id, starts_at, starts_at + 172800, 0, 0, 0, starts_at + 173070, starts_at + 173070
FROM series, generate_series(first_day - first_day % 172800, last_day, 172800) AS starts_at;
