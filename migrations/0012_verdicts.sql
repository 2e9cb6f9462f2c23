-- The types of a service whose deployments are to be looked at. A writer adds a row with a new version or with late
-- data. The server that judges puts it off for longer after each look, and deletes it when nothing can change.
CREATE TABLE pending_verdicts (
    service_id integer NOT NULL,
    type text NOT NULL,
    -- When a writer last asked. The revision counts those times, so that one during a look is not lost.
    asked_at bigint NOT NULL,
    revision bigint NOT NULL DEFAULT 0,
    due_at bigint NOT NULL,
    -- No writer can make it due sooner, so an import does not keep the server judging.
    not_before bigint NOT NULL DEFAULT 0,
    CONSTRAINT pending_verdicts_pkey PRIMARY KEY (service_id, type)
) WITH (fillfactor = 50, vacuum_truncate = false);

-- For the search for work.
CREATE INDEX pending_verdicts_by_due_time ON pending_verdicts (due_at);

INSERT INTO pending_verdicts (service_id, type, asked_at, due_at)
SELECT DISTINCT service_id, type, 0, (type <> 'cpu')::integer FROM series;

-- The tables below are small, and under Citus they stay on the coordinator.

-- Each deployment against the one before it.
CREATE TABLE verdicts (
    -- A hash of the service's id, the type and the version, which may hold U+0000.
    verdict_key bytea CONSTRAINT verdicts_pkey PRIMARY KEY,
    service_id integer NOT NULL,
    type text NOT NULL,
    -- JSON.
    verdict text NOT NULL
);

-- For deleting those of versions or services that have gone.
CREATE INDEX verdicts_by_service ON verdicts (service_id, type);

-- What the last evaluation of a rules file found, in Prometheus's text format.
CREATE TABLE rule_results (
    rules_hash text CONSTRAINT rule_results_pkey PRIMARY KEY,
    metrics text NOT NULL,
    expires_at bigint NOT NULL
);
