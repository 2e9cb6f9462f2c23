-- Captures on demand. Their profiles are stored as a service of their own, so these tables are small,
-- and under Citus they stay on the coordinator.

CREATE TABLE captures (
    capture_id text CONSTRAINT captures_pkey PRIMARY KEY,
    service text NOT NULL,
    hosts text[] NOT NULL,
    event text NOT NULL,
    frequency_hz integer NOT NULL,
    seconds integer NOT NULL,
    -- In milliseconds, so that the list has the order in which they were asked for.
    created_at_ms bigint NOT NULL,
    -- Set by the server that took the request, so that servers with other flags agree.
    expires_at bigint NOT NULL
);

-- For the orders that are still open, which each server asks for every second, and for the list.
CREATE INDEX captures_by_creation ON captures (created_at_ms);

-- A row for each collector that has answered.
CREATE TABLE capture_runs (
    capture_id text NOT NULL CONSTRAINT capture_runs_capture_fkey REFERENCES captures ON DELETE CASCADE,
    host text NOT NULL,
    collector bigint NOT NULL,
    started_at bigint NOT NULL,
    is_final boolean NOT NULL,
    -- JSON: its last report.
    report text NOT NULL,
    CONSTRAINT capture_runs_pkey PRIMARY KEY (capture_id, host, collector)
);
