-- The samples of one profile that carry a span or trace id, a second time: the sums in inbox and blocks
-- hold them too. No rollup reads these rows, and they go at the finest tier's horizon. Like the inbox it
-- is not partitioned, so nothing that retention does can stall an upload.
CREATE TABLE span_blocks (
    service_id integer NOT NULL,
    bucket bigint NOT NULL,
    span_block_id bigserial,
    cohort_id integer NOT NULL,
    generation integer NOT NULL,
    -- How many links the dictionary must have to name its stacks.
    link_count integer NOT NULL,
    -- Each member's ids, not compressed, so that Postgres can search them.
    ids bytea NOT NULL,
    -- As in blocks, with a member for each span.
    totals bytea NOT NULL,
    stacks bytea NOT NULL,
    pages bytea,
    CONSTRAINT span_blocks_pkey PRIMARY KEY (service_id, bucket, span_block_id)
) WITH (toast_tuple_target = 4080, autovacuum_vacuum_scale_factor = 0.02, vacuum_truncate = false);
ALTER TABLE span_blocks ALTER ids SET STORAGE EXTERNAL, ALTER totals SET STORAGE EXTERNAL,
    ALTER stacks SET STORAGE EXTERNAL, ALTER pages SET STORAGE EXTERNAL;

-- For expiry.
CREATE INDEX span_blocks_by_bucket ON span_blocks (bucket);
