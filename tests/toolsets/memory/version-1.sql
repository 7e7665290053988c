-- A memory file of format 1. Never edit it: every later planloop must open it.
PRAGMA application_id = 1886154349;
PRAGMA user_version = 1;
CREATE TABLE notes (id INTEGER PRIMARY KEY AUTOINCREMENT, text TEXT NOT NULL UNIQUE, saved TEXT NOT NULL);
INSERT INTO notes VALUES (1, 'The café closes on Mondays.', '2026-01-05T09:30:00Z');
INSERT INTO notes VALUES (3, '東京の倉庫は満杯です', '2026-02-06T23:59:59Z');
