-- Times are Unix seconds, from the server's clock. Every table that grows with the data has
-- service_id first in its key, and hot statements filter on it, so Citus can shard by service.
-- There are no foreign keys: they would cost a lookup a row on the hot path, and would keep
-- partitions from being detached without a lock.

CREATE TABLE services (
    service_id integer GENERATED ALWAYS AS IDENTITY CONSTRAINT services_pkey PRIMARY KEY,
    -- NULL once the service is deleted, until its data is gone too.
    name text CONSTRAINT services_name_key UNIQUE
);

-- A writer locks this row before it assigns ids, and sees from it whether its caches are current.
CREATE TABLE service_heads (
    service_id integer CONSTRAINT service_heads_pkey PRIMARY KEY,
    -- Grows with each change to the service's series; the epoch grows when series are deleted.
    series_revision bigint NOT NULL DEFAULT 0,
    series_epoch integer NOT NULL DEFAULT 0,
    next_shelf integer NOT NULL DEFAULT 1,
    -- The dictionary that uploads are written with; 0 before the first.
    generation integer NOT NULL DEFAULT 0,
    generation_closes_at bigint NOT NULL DEFAULT 0,
    node_count integer NOT NULL DEFAULT 1,
    -- How much the dictionaries grew on the day that starts at growth_day.
    growth_day bigint NOT NULL DEFAULT 0,
    growth_bytes bigint NOT NULL DEFAULT 0,
    -- The starts of its oldest and newest buckets.
    first_bucket bigint,
    last_bucket bigint
) WITH (fillfactor = 20);

CREATE TABLE series (
    service_id integer NOT NULL,
    -- series_id / 32 is the series' shelf. A shelf holds series of one cohort.
    series_id integer NOT NULL,
    cohort_id integer NOT NULL,
    type text NOT NULL,
    unit text NOT NULL,
    -- JSON objects, as text because jsonb cannot hold U+0000.
    cohort_labels text NOT NULL,
    instance_labels text NOT NULL,
    -- The starts of the first and last days on which it has data.
    first_day bigint NOT NULL,
    last_day bigint NOT NULL,
    revision bigint NOT NULL,
    CONSTRAINT series_pkey PRIMARY KEY (service_id, series_id)
);

-- For a cached catalog that catches up.
CREATE INDEX series_by_revision ON series (service_id, revision);

CREATE SEQUENCE generations AS integer;

-- Uploads use positive generations. Daily rollups are re-encoded into negative ones, so that they do
-- not keep every weekly dictionary for a year.
CREATE TABLE dictionaries (
    service_id integer NOT NULL,
    generation integer NOT NULL,
    -- Nothing is written with it after this, so no later bucket can use it.
    closes_at bigint NOT NULL,
    CONSTRAINT dictionaries_pkey PRIMARY KEY (service_id, generation)
);

CREATE TABLE dictionary_chunks (
    service_id integer NOT NULL,
    generation integer NOT NULL,
    first_node integer NOT NULL,
    end_node integer NOT NULL,
    data bytea NOT NULL,
    CONSTRAINT dictionary_chunks_pkey PRIMARY KEY (service_id, generation, end_node)
);
ALTER TABLE dictionary_chunks ALTER data SET STORAGE EXTERNAL;

-- Uploads that are acknowledged and not yet rolled up. A row is both the data and the work to be
-- done. It is not partitioned, so nothing that retention does can stall an upload.
CREATE TABLE inbox (
    service_id integer NOT NULL,
    bucket bigint NOT NULL,
    inbox_id bigserial,
    cohort_id integer NOT NULL,
    generation integer NOT NULL,
    totals bytea NOT NULL,
    stacks bytea NOT NULL,
    CONSTRAINT inbox_pkey PRIMARY KEY (service_id, bucket, inbox_id)
) WITH (
    toast_tuple_target = 8160,
    autovacuum_vacuum_scale_factor = 0,
    autovacuum_vacuum_threshold = 2000,
    autovacuum_vacuum_cost_delay = 0,
    -- Truncating takes a lock that uploads would wait for.
    vacuum_truncate = false
);
ALTER TABLE inbox ALTER totals SET STORAGE EXTERNAL, ALTER stacks SET STORAGE EXTERNAL;

-- Numbers the rollup transactions. One service's are serial, so their numbers grow as they commit.
CREATE SEQUENCE rollup_runs;

CREATE TABLE blocks (
    bucket bigint NOT NULL,
    run bigint NOT NULL,
    service_id integer NOT NULL,
    -- A cohort, a shelf or a series, as the tier says.
    owner_id integer NOT NULL,
    generation integer NOT NULL,
    tier smallint NOT NULL,
    totals bytea NOT NULL,
    stacks bytea NOT NULL,
    CONSTRAINT blocks_pkey PRIMARY KEY (service_id, owner_id, bucket, tier, run, generation)
) PARTITION BY RANGE (tier, bucket);
-- Both are compressed already. Totals stay in the row, so a timeline reads nothing else.
ALTER TABLE blocks ALTER totals SET STORAGE MAIN, ALTER stacks SET STORAGE EXTERNAL;

-- The owner's blocks of this tier in [starts_at, ends_at), from first_run on, are in no coarser
-- tier yet. The row is written with those blocks, and deleted with the writing of their sum.
CREATE TABLE pending_rollups (
    service_id integer NOT NULL,
    tier smallint NOT NULL,
    owner_id integer NOT NULL,
    starts_at bigint NOT NULL,
    ends_at bigint NOT NULL,
    first_run bigint NOT NULL,
    block_count integer NOT NULL,
    byte_count bigint NOT NULL,
    due_at bigint NOT NULL,
    -- Late data is due at once, but waits a little for more of its kind.
    ready_at bigint NOT NULL,
    CONSTRAINT pending_rollups_pkey PRIMARY KEY (service_id, tier, owner_id, starts_at)
) WITH (fillfactor = 50, autovacuum_vacuum_scale_factor = 0.05, vacuum_truncate = false);

-- For the search for work, and for claiming it oldest first.
CREATE INDEX pending_rollups_by_readiness ON pending_rollups (ready_at, service_id);

-- Blocks that a rollup could not read, and has left out of the coarser tiers. Queries that would miss
-- them fail, until an operator discards these rows.
CREATE TABLE damaged_blocks (
    service_id integer NOT NULL,
    bucket bigint NOT NULL,
    -- -1 for the inbox.
    tier smallint NOT NULL,
    owner_id integer NOT NULL,
    cause text NOT NULL,
    CONSTRAINT damaged_blocks_pkey PRIMARY KEY (service_id, bucket, tier, owner_id)
);

-- One row, which a server writes to find out whether it can.
CREATE TABLE write_probe (
    probe_id integer CONSTRAINT write_probe_pkey PRIMARY KEY,
    written_at bigint NOT NULL
);
INSERT INTO write_probe VALUES (1, 0);

-- Kept here rather than in each server's flags, so that a server started without them drops nothing.
CREATE TABLE retention (
    step_seconds integer CONSTRAINT retention_pkey PRIMARY KEY,
    keep_seconds bigint NOT NULL,
    -- Tiers of this step answer for nothing before this. It never moves back.
    horizon bigint NOT NULL DEFAULT 0,
    published_at bigint NOT NULL DEFAULT 0,
    -- Nothing is written to them before this. It follows the horizon once no query can have an older one.
    write_horizon bigint NOT NULL DEFAULT 0
);
INSERT INTO retention (step_seconds, keep_seconds)
VALUES (10, 2 * 86400), (300, 14 * 86400), (3600, 90 * 86400), (86400, 400 * 86400);

CREATE TABLE block_partitions (
    tier smallint NOT NULL,
    starts_at bigint NOT NULL,
    ends_at bigint NOT NULL,
    CONSTRAINT block_partitions_pkey PRIMARY KEY (tier, starts_at)
);

-- Which uploads of a stream a service has stored. A client's idempotency key is a stream of one.
CREATE TABLE receipts (
    service_id integer NOT NULL,
    stream_id bytea NOT NULL,
    sequences int8multirange NOT NULL,
    expires_at bigint NOT NULL,
    CONSTRAINT receipts_pkey PRIMARY KEY (service_id, stream_id)
) WITH (fillfactor = 60);

-- Not by service: the same key on a request for another service is a conflict too.
CREATE TABLE upload_keys (
    key_hash bytea CONSTRAINT upload_keys_pkey PRIMARY KEY,
    request_hash bytea NOT NULL,
    arrived_at bigint NOT NULL
);

-- For expiry.
CREATE INDEX upload_keys_by_arrival ON upload_keys (arrived_at);

CREATE TABLE collectors (
    host text CONSTRAINT collectors_pkey PRIMARY KEY,
    last_heard bigint NOT NULL,
    -- JSON: its facts and troubles.
    report text NOT NULL
) WITH (fillfactor = 50);
