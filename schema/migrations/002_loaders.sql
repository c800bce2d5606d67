CREATE TABLE loaders (
    job_id INTEGER NOT NULL,
    loader INTEGER NOT NULL,
    rank INTEGER NOT NULL,
    PRIMARY KEY (job_id, loader)
) WITHOUT ROWID;
