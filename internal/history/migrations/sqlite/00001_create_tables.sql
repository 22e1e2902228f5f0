-- +goose Up
-- docs/history.md describes the tables.
CREATE TABLE IF NOT EXISTS actions (
  id BLOB NOT NULL PRIMARY KEY,
  occurred_at INTEGER NOT NULL,
  action TEXT NOT NULL,
  client TEXT,
  user_name TEXT,
  address TEXT,
  forwarded_for TEXT,
  request_id TEXT,
  source TEXT,
  check_name TEXT,
  reference TEXT,
  purpose TEXT,
  verification_id TEXT,
  phone_tag INTEGER,
  id_number_tag INTEGER,
  name_tag INTEGER,
  details TEXT
);
CREATE INDEX IF NOT EXISTS actions_by_verification ON actions (verification_id) WHERE verification_id IS NOT NULL;
CREATE INDEX IF NOT EXISTS actions_by_phone ON actions (phone_tag) WHERE phone_tag IS NOT NULL;
CREATE INDEX IF NOT EXISTS actions_by_id_number ON actions (id_number_tag) WHERE id_number_tag IS NOT NULL;

CREATE TABLE IF NOT EXISTS verifications (
  id TEXT NOT NULL PRIMARY KEY,
  check_name TEXT NOT NULL,
  created_at INTEGER NOT NULL,
  status TEXT NOT NULL,
  finished_at INTEGER,
  expires_at INTEGER,
  invalidated_at INTEGER,
  erased_at INTEGER,
  verdict TEXT,
  detail TEXT,
  failure TEXT,
  vendor TEXT,
  carrier TEXT,
  price INTEGER NOT NULL,
  is_simulated INTEGER NOT NULL,
  import_id TEXT,
  call_id TEXT,
  phone_tag INTEGER,
  id_number_tag INTEGER,
  name_tag INTEGER
);
CREATE INDEX IF NOT EXISTS verifications_by_phone ON verifications (phone_tag) WHERE phone_tag IS NOT NULL;
CREATE INDEX IF NOT EXISTS verifications_by_id_number ON verifications (id_number_tag) WHERE id_number_tag IS NOT NULL;
CREATE INDEX IF NOT EXISTS verifications_by_expiry ON verifications (expires_at);

CREATE TABLE IF NOT EXISTS calls (
  verification_id TEXT NOT NULL,
  call_id TEXT NOT NULL,
  day TEXT NOT NULL,
  started_at INTEGER NOT NULL,
  finished_at INTEGER NOT NULL,
  check_name TEXT NOT NULL,
  client TEXT NOT NULL,
  reference TEXT NOT NULL,
  purpose TEXT NOT NULL,
  vendor TEXT NOT NULL,
  vendor_request_id TEXT NOT NULL,
  vendor_code TEXT NOT NULL,
  outcome TEXT NOT NULL,
  carrier TEXT NOT NULL,
  billing TEXT NOT NULL,
  price INTEGER NOT NULL,
  was_in_doubt INTEGER NOT NULL,
  simulated_for TEXT NOT NULL,
  PRIMARY KEY (verification_id, call_id)
);
CREATE INDEX IF NOT EXISTS calls_by_day ON calls (day, started_at);

CREATE TABLE IF NOT EXISTS call_links (
  verification_id TEXT NOT NULL,
  call_id TEXT NOT NULL,
  call_verification_id TEXT NOT NULL,
  day TEXT NOT NULL,
  PRIMARY KEY (verification_id, call_id)
);
CREATE INDEX IF NOT EXISTS call_links_by_day ON call_links (day);

CREATE TABLE IF NOT EXISTS corrections (
  id BLOB NOT NULL PRIMARY KEY,
  corrected_at INTEGER NOT NULL,
  cause TEXT NOT NULL,
  verification_id TEXT NOT NULL,
  call_id TEXT NOT NULL,
  billing_before TEXT NOT NULL,
  billing_after TEXT NOT NULL,
  price_before INTEGER NOT NULL,
  price_after INTEGER NOT NULL
);

CREATE TABLE IF NOT EXISTS recovery_snapshots (
  verification_id TEXT NOT NULL PRIMARY KEY,
  delete_after INTEGER NOT NULL,
  fingerprint TEXT NOT NULL,
  is_stored INTEGER NOT NULL,
  body BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS recovery_snapshots_by_expiry ON recovery_snapshots (delete_after);

CREATE TABLE IF NOT EXISTS recovery_totals (
  day TEXT NOT NULL,
  shard INTEGER NOT NULL,
  body BLOB NOT NULL,
  PRIMARY KEY (day, shard)
);

CREATE TABLE IF NOT EXISTS recovery_markers (
  id BLOB NOT NULL PRIMARY KEY,
  erased_at INTEGER NOT NULL,
  body BLOB NOT NULL
);

CREATE TABLE IF NOT EXISTS recovery_keys (
  id TEXT NOT NULL PRIMARY KEY,
  saved_at INTEGER NOT NULL,
  body BLOB NOT NULL
);

CREATE TABLE IF NOT EXISTS archive_progress (
  id INTEGER NOT NULL PRIMARY KEY,
  archived_until INTEGER NOT NULL,
  body BLOB
);
INSERT OR IGNORE INTO archive_progress (id, archived_until) VALUES (1, 0);
