PRAGMA user_version = 1;
PRAGMA journal_mode = wal;
BEGIN;
CREATE TABLE files(path TEXT PRIMARY KEY, signature INTEGER NOT NULL, problem TEXT NOT NULL) WITHOUT ROWID;
INSERT INTO "files" VALUES ('@HOME@/project/handbook/tokens.md', 2521851464019361772, '');
CREATE TABLE chunks(
        id INTEGER PRIMARY KEY AUTOINCREMENT, path TEXT NOT NULL, unit TEXT NOT NULL,
        first INTEGER NOT NULL, last INTEGER NOT NULL, digest BLOB NOT NULL, text TEXT NOT NULL
    );
INSERT INTO "chunks" VALUES (1, '@HOME@/project/handbook/tokens.md', 'line', 1, 1, X'E992CFB878ECEDB00766238714A62213', 'Tokens expire after an hour.');
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES ('chunks', 1);
CREATE TABLE vectors(digest BLOB PRIMARY KEY, model TEXT NOT NULL, vector BLOB NOT NULL);
CREATE VIRTUAL TABLE chunk_terms USING fts5(terms, tokenize='porter ascii');
DELETE FROM "chunk_terms_data";
INSERT INTO "chunk_terms_data" VALUES (1, X'0106');
INSERT INTO "chunk_terms_data" VALUES (10, X'000000000101010001010101');
INSERT INTO "chunk_terms_data" VALUES (137438953473, X'000000320630616674657201020502016E010206010565787069720102040104686F75720102070105746F6B656E01040203040A060A09');
DELETE FROM "chunk_terms_idx";
INSERT INTO "chunk_terms_idx" VALUES (1, X'', 2);
DELETE FROM "chunk_terms_content";
INSERT INTO "chunk_terms_content" VALUES (1, 'tokens tokens expire after an hour');
DELETE FROM "chunk_terms_docsize";
INSERT INTO "chunk_terms_docsize" VALUES (1, X'06');
DELETE FROM "chunk_terms_config";
INSERT INTO "chunk_terms_config" VALUES ('version', 4);
CREATE INDEX chunks_by_path ON chunks(path);
CREATE INDEX chunks_by_digest ON chunks(digest);
COMMIT;
