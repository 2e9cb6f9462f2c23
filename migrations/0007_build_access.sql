-- A build can have copies that serve only some services, so that one team's upload never changes what another
-- reads. A copy is a row of builds whose build_id, like that of its pages and sources, is `ID/HASH OF only_for`.
ALTER TABLE builds ADD copy_of text;
-- The limited token that last added to a copy, and whose share of the storage it takes. Null for all others.
ALTER TABLE builds ADD limited_token text;
-- The upload named no service, so only_for is all of its token's. It may well be of just one of them.
ALTER TABLE builds ADD is_implied boolean NOT NULL DEFAULT false;

-- For finding a build's copies.
CREATE INDEX builds_by_copy_of ON builds (copy_of) WHERE copy_of IS NOT NULL;

-- The builds that a service is known to run: a token that reaches all services has sent profiles that have them.
-- By name, as a token's services are.
CREATE TABLE service_builds (
    service text NOT NULL,
    -- `*` stands for whatever the service held before this table. It is replaced by those ids before a limited
    -- token adds to the service.
    build_id text NOT NULL,
    -- A limited token may have made the id up, so it earns no code and no sources.
    names_only boolean NOT NULL DEFAULT false,
    last_seen bigint NOT NULL,
    CONSTRAINT service_builds_pkey PRIMARY KEY (service, build_id)
);

-- For expiry.
CREATE INDEX service_builds_by_last_seen ON service_builds (last_seen);

INSERT INTO service_builds (service, build_id, names_only, last_seen)
SELECT service, '*',
       EXISTS (SELECT FROM tokens WHERE service = ANY(tokens.services) AND scopes && '{ingest,admin}'),
       extract(epoch FROM now())
FROM (
    SELECT DISTINCT regexp_replace(name, '@capture-[0-9a-f]{12}$', '') AS service FROM services WHERE name IS NOT NULL
) AS named;
