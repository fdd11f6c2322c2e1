PRAGMA user_version = 1;
PRAGMA journal_mode = wal;
BEGIN;
CREATE TABLE artifacts (
        user TEXT NOT NULL, conversation TEXT NOT NULL, name TEXT NOT NULL, version INTEGER NOT NULL,
        media_type TEXT NOT NULL, saved REAL NOT NULL, data BLOB NOT NULL,
        PRIMARY KEY (user, conversation, name, version));
INSERT INTO "artifacts" VALUES ('local', 'rich', 'report.md', 0, 'text/markdown', 1.79889814590735435491e+09, X'6669727374');
INSERT INTO "artifacts" VALUES ('local', 'rich', 'report.md', 1, 'text/markdown', 1.79889814590856957432e+09, X'7365636F6E64');
INSERT INTO "artifacts" VALUES ('local', '', 'user:dot.png', 0, 'image/png', 1.79889814590895533562e+09, X'89504E470D0A1A0A0000000D49484452000000010000000108060000001F15C4890000000D4944415478DA63FCCFC0500F000485018084A98C210000000049454E44AE426082');
COMMIT;
