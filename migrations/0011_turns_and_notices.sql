-- These tables are small, and under Citus they stay on the coordinator.

-- Which server does a background task. It keeps the turn for as long as its sessions are heard from.
CREATE TABLE turns (
    task text CONSTRAINT turns_pkey PRIMARY KEY,
    -- The application_name of its sessions.
    server text NOT NULL
);

-- Where some server posts notices, so that a server without --notify queues them too. A URL is often a
-- secret, so only its hash is kept.
CREATE TABLE notice_receivers (
    receiver bytea CONSTRAINT notice_receivers_pkey PRIMARY KEY,
    last_seen bigint NOT NULL
);

-- The outbox: a row for each notice and receiver, written with its cause and deleted once it is delivered.
CREATE TABLE notices (
    notice_id bigint GENERATED ALWAYS AS IDENTITY CONSTRAINT notices_pkey PRIMARY KEY,
    receiver bytea NOT NULL,
    service_id integer NOT NULL,
    -- JSON.
    notice text NOT NULL,
    created_at bigint NOT NULL,
    attempts integer NOT NULL DEFAULT 0,
    due_at bigint NOT NULL
);

-- For the next notice of a receiver.
CREATE INDEX notices_by_due_time ON notices (receiver, due_at, notice_id);
