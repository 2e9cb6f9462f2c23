-- The file was changed after its binary was built, so its lines may have moved.
ALTER TABLE build_sources ADD COLUMN is_newer boolean NOT NULL DEFAULT false;
