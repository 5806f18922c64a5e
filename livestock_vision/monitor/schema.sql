-- The history, format 1. Every time is in seconds since 1970, UTC. An empty animal stands for the pen.
PRAGMA user_version = 1;

CREATE TABLE readings (
    id INTEGER PRIMARY KEY, time REAL NOT NULL, source TEXT NOT NULL, pen TEXT NOT NULL, animal TEXT NOT NULL,
    measure TEXT NOT NULL, value REAL NOT NULL, seconds REAL NOT NULL, file INTEGER
);
CREATE INDEX by_subject ON readings (pen, animal, measure, time);

-- The readings by the hour, which is all that the page and most rules read.
CREATE TABLE hours (
    measure TEXT, hour INTEGER, pen TEXT, animal TEXT, value REAL NOT NULL, seconds REAL NOT NULL,
    PRIMARY KEY (measure, hour, pen, animal)
) WITHOUT ROWID;

-- The first spelling of each name, which is kept for all others.
CREATE TABLE animals (key TEXT PRIMARY KEY, name TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE files (
    id INTEGER PRIMARY KEY, source TEXT NOT NULL, path TEXT NOT NULL, size INTEGER NOT NULL, modified INTEGER NOT NULL,
    digest BLOB, opening BLOB, start REAL, first_reading INTEGER, last_reading INTEGER, fault TEXT,
    read_at REAL NOT NULL, UNIQUE (source, path)
);
CREATE INDEX by_content ON files (digest);
CREATE INDEX failed ON files (read_at) WHERE fault IS NOT NULL;

CREATE TABLE sources (
    name TEXT PRIMARY KEY, heard REAL NOT NULL, last_frame REAL, frames INTEGER NOT NULL DEFAULT 0,
    dropped INTEGER NOT NULL DEFAULT 0, sightings INTEGER NOT NULL DEFAULT 0, unnamed INTEGER NOT NULL DEFAULT 0,
    problem TEXT
);

-- The hours that the rules have yet to see, each from its earliest new reading. Only a sign has a pen and an animal.
CREATE TABLE unjudged (
    measure TEXT, pen TEXT, animal TEXT, since REAL, PRIMARY KEY (measure, pen, animal, since)
) WITHOUT ROWID;

-- The latest pictures of each subject, from which an alert takes its evidence.
CREATE TABLE pictures (
    pen TEXT, animal TEXT, topic TEXT, slot REAL, source TEXT NOT NULL, time REAL NOT NULL, stored REAL NOT NULL,
    jpeg BLOB NOT NULL, UNIQUE (animal, pen, topic, slot)
);

CREATE TABLE alerts (
    id INTEGER PRIMARY KEY, key TEXT NOT NULL, kind TEXT NOT NULL, pen TEXT NOT NULL, animal TEXT NOT NULL,
    topic TEXT NOT NULL, message TEXT NOT NULL, since REAL NOT NULL, time REAL NOT NULL, confirmed REAL NOT NULL,
    ended REAL, ending TEXT, raised REAL NOT NULL, delivery TEXT, attempts INTEGER NOT NULL DEFAULT 0, failure TEXT
);
CREATE INDEX by_episode ON alerts (kind, animal, topic);
CREATE INDEX unsent ON alerts (attempts) WHERE delivery = 'waiting';
CREATE TABLE evidence (alert INTEGER PRIMARY KEY, time REAL NOT NULL, stored REAL NOT NULL, jpeg BLOB NOT NULL);
