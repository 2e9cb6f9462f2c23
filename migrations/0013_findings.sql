-- These tables are small, and under Citus they stay on the coordinator.

CREATE TABLE findings (
    finding_id text CONSTRAINT findings_pkey PRIMARY KEY,
    service_id integer NOT NULL,
    type text NOT NULL,
    began bigint NOT NULL,
    -- The end of the newest data in which the cost was still up.
    last_seen bigint NOT NULL,
    resolved bigint,
    is_dismissed boolean NOT NULL DEFAULT false,
    -- JSON, as text because jsonb cannot hold U+0000: what people are shown, and what the watcher needs to follow it.
    report text NOT NULL,
    tracking text NOT NULL
);

-- For the watcher, and for the list of one service.
CREATE INDEX findings_by_service ON findings (service_id, began);

-- When a service's hours and days were last looked at.
CREATE TABLE watches (
    service_id integer CONSTRAINT watches_pkey PRIMARY KEY,
    looked_at bigint NOT NULL
);

-- The buckets that were rolled up too late for the regular looks. A rollup widens the row, and the watcher deletes it
-- unless last_run has changed meanwhile.
CREATE TABLE late_ranges (
    service_id integer CONSTRAINT late_ranges_pkey PRIMARY KEY,
    first_bucket bigint NOT NULL,
    last_bucket bigint NOT NULL,
    first_noted_at bigint NOT NULL,
    last_noted_at bigint NOT NULL,
    last_run bigint NOT NULL
);

-- A service's last whole day against the same day a week before.
CREATE TABLE weekly_changes (
    service_id integer NOT NULL,
    type text NOT NULL,
    day bigint NOT NULL,
    -- JSON.
    change text NOT NULL,
    CONSTRAINT weekly_changes_pkey PRIMARY KEY (service_id, type)
);
