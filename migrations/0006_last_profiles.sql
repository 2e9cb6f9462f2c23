-- What a writer needs of a series' last profile to store its next one: the counts of one that counts
-- from the start of its process, and the time of one that states no length. No query reads it.
CREATE TABLE last_profiles (
    service_id integer NOT NULL,
    -- A hash of the type, the labels and the process.
    series_key bytea NOT NULL,
    data bytea NOT NULL,
    expires_at bigint NOT NULL,
    CONSTRAINT last_profiles_pkey PRIMARY KEY (service_id, series_key)
) WITH (fillfactor = 60);
