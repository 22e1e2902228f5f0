-- +goose NO TRANSACTION
-- +goose Up
-- docs/history.md describes the tables.
CREATE TABLE IF NOT EXISTS actions (
  id BINARY(16) NOT NULL PRIMARY KEY,
  occurred_at BIGINT NOT NULL,
  action VARCHAR(255) NOT NULL,
  client VARCHAR(255),
  user_name VARCHAR(255),
  address VARCHAR(255),
  forwarded_for VARCHAR(255),
  request_id VARCHAR(255),
  source VARCHAR(255),
  check_name VARCHAR(255),
  reference VARCHAR(255),
  purpose VARCHAR(255),
  verification_id VARCHAR(36),
  phone_tag BIGINT,
  id_number_tag BIGINT,
  name_tag BIGINT,
  details LONGTEXT,
  INDEX actions_by_verification (verification_id),
  INDEX actions_by_phone (phone_tag),
  INDEX actions_by_id_number (id_number_tag)
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

CREATE TABLE IF NOT EXISTS verifications (
  row_id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  id VARCHAR(36) NOT NULL UNIQUE,
  check_name VARCHAR(255) NOT NULL,
  created_at BIGINT NOT NULL,
  status VARCHAR(255) NOT NULL,
  finished_at BIGINT,
  expires_at BIGINT,
  invalidated_at BIGINT,
  erased_at BIGINT,
  verdict VARCHAR(255),
  detail VARCHAR(255),
  failure VARCHAR(255),
  vendor VARCHAR(255),
  carrier VARCHAR(255),
  price BIGINT NOT NULL,
  is_simulated BOOLEAN NOT NULL,
  import_id VARCHAR(255),
  call_id VARCHAR(64),
  phone_tag BIGINT,
  id_number_tag BIGINT,
  name_tag BIGINT,
  INDEX verifications_by_phone (phone_tag),
  INDEX verifications_by_id_number (id_number_tag),
  INDEX verifications_by_expiry (expires_at)
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

CREATE TABLE IF NOT EXISTS calls (
  row_id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  verification_id VARCHAR(36) NOT NULL,
  call_id VARCHAR(64) NOT NULL,
  day CHAR(10) NOT NULL,
  started_at BIGINT NOT NULL,
  finished_at BIGINT NOT NULL,
  check_name VARCHAR(255) NOT NULL,
  client VARCHAR(255) NOT NULL,
  reference VARCHAR(255) NOT NULL,
  purpose VARCHAR(255) NOT NULL,
  vendor VARCHAR(255) NOT NULL,
  vendor_request_id VARCHAR(255) NOT NULL,
  vendor_code VARCHAR(255) NOT NULL,
  outcome VARCHAR(255) NOT NULL,
  carrier VARCHAR(255) NOT NULL,
  billing VARCHAR(255) NOT NULL,
  price BIGINT NOT NULL,
  was_in_doubt BOOLEAN NOT NULL,
  simulated_for VARCHAR(255) NOT NULL,
  UNIQUE INDEX calls_by_verification (verification_id, call_id),
  INDEX calls_by_day (day, started_at)
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

CREATE TABLE IF NOT EXISTS call_links (
  verification_id VARCHAR(36) NOT NULL,
  call_id VARCHAR(64) NOT NULL,
  call_verification_id VARCHAR(36) NOT NULL,
  day CHAR(10) NOT NULL,
  PRIMARY KEY (verification_id, call_id),
  INDEX call_links_by_day (day)
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

CREATE TABLE IF NOT EXISTS corrections (
  id BINARY(16) NOT NULL PRIMARY KEY,
  corrected_at BIGINT NOT NULL,
  cause VARCHAR(255) NOT NULL,
  verification_id VARCHAR(36) NOT NULL,
  call_id VARCHAR(64) NOT NULL,
  billing_before VARCHAR(255) NOT NULL,
  billing_after VARCHAR(255) NOT NULL,
  price_before BIGINT NOT NULL,
  price_after BIGINT NOT NULL
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

CREATE TABLE IF NOT EXISTS recovery_snapshots (
  row_id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
  verification_id VARCHAR(36) NOT NULL UNIQUE,
  delete_after BIGINT NOT NULL,
  fingerprint VARCHAR(64) NOT NULL,
  is_stored BOOLEAN NOT NULL,
  body LONGBLOB NOT NULL,
  INDEX recovery_snapshots_by_expiry (delete_after)
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

CREATE TABLE IF NOT EXISTS recovery_totals (
  day CHAR(10) NOT NULL,
  shard INTEGER NOT NULL,
  body LONGBLOB NOT NULL,
  PRIMARY KEY (day, shard)
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

CREATE TABLE IF NOT EXISTS recovery_markers (
  id BINARY(16) NOT NULL PRIMARY KEY,
  erased_at BIGINT NOT NULL,
  body LONGBLOB NOT NULL
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

CREATE TABLE IF NOT EXISTS recovery_keys (
  id VARCHAR(64) NOT NULL PRIMARY KEY,
  saved_at BIGINT NOT NULL,
  body BLOB NOT NULL
) ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

CREATE TABLE IF NOT EXISTS archive_progress (
  id INTEGER NOT NULL PRIMARY KEY,
  archived_until BIGINT NOT NULL,
  body LONGBLOB
) ENGINE = InnoDB;
INSERT IGNORE INTO archive_progress (id, archived_until) VALUES (1, 0);
