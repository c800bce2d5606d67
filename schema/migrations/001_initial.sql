-- schema/rows.h explains the columns. Unsigned 64-bit numbers are stored as their signed twins.

CREATE TABLE workers (
    id INTEGER PRIMARY KEY,
    address TEXT NOT NULL,
    state TEXT NOT NULL,
    threads INTEGER NOT NULL,
    memory INTEGER NOT NULL,
    tags TEXT NOT NULL,
    since_ms INTEGER NOT NULL
);

CREATE TABLE datasets (
    hash INTEGER PRIMARY KEY,
    id TEXT NOT NULL,
    pipeline TEXT NOT NULL,
    kept INTEGER NOT NULL,
    fields TEXT NOT NULL,
    cardinality INTEGER NOT NULL
);

CREATE TABLE jobs (
    id INTEGER PRIMARY KEY,
    dataset_id TEXT NOT NULL,
    name TEXT NOT NULL,
    seed INTEGER NOT NULL,
    world_size INTEGER NOT NULL,
    pool INTEGER NOT NULL,
    worker_tags TEXT NOT NULL,
    open INTEGER NOT NULL,
    finished_epochs INTEGER NOT NULL,
    created_ms INTEGER NOT NULL
);

CREATE TABLE listings (
    job_id INTEGER PRIMARY KEY,
    report BLOB NOT NULL
);

CREATE TABLE shards (
    job_id INTEGER NOT NULL,
    shard INTEGER NOT NULL,
    records INTEGER NOT NULL,
    worker_id INTEGER NOT NULL,
    PRIMARY KEY (job_id, shard)
) WITHOUT ROWID;

CREATE TABLE iterations (
    id INTEGER PRIMARY KEY,
    job_id INTEGER NOT NULL,
    epoch INTEGER NOT NULL,
    state TEXT NOT NULL,
    error TEXT NOT NULL,
    started_ms INTEGER NOT NULL,
    ended_ms INTEGER NOT NULL,
    last_serial INTEGER NOT NULL,
    dealt_until INTEGER NOT NULL,
    dealt_group INTEGER NOT NULL,
    dealt_group_start INTEGER NOT NULL
);

CREATE TABLE clients (
    id INTEGER PRIMARY KEY,
    iteration_id INTEGER NOT NULL,
    token INTEGER NOT NULL,
    rank INTEGER NOT NULL,
    keep_alive_ms INTEGER NOT NULL,
    joined INTEGER NOT NULL
);

CREATE TABLE tasks (
    id INTEGER PRIMARY KEY,
    iteration_id INTEGER NOT NULL,
    worker_id INTEGER NOT NULL,
    removed TEXT NOT NULL
);

CREATE TABLE claims (
    id INTEGER PRIMARY KEY,
    iteration_id INTEGER NOT NULL,
    client_id INTEGER NOT NULL,
    serial INTEGER NOT NULL,
    start INTEGER NOT NULL,
    count INTEGER NOT NULL,
    shard_group INTEGER NOT NULL,
    group_start INTEGER NOT NULL,
    skip INTEGER NOT NULL
);

CREATE TABLE stream_claims (
    id INTEGER PRIMARY KEY,
    iteration_id INTEGER NOT NULL,
    client_id INTEGER NOT NULL,
    shard TEXT NOT NULL,
    since_ms INTEGER NOT NULL,
    sequence TEXT NOT NULL,
    records INTEGER NOT NULL,
    quiet_ms INTEGER NOT NULL,
    ended INTEGER NOT NULL,
    until_sequence TEXT NOT NULL,
    until_records INTEGER NOT NULL,
    is_tail INTEGER NOT NULL
);
